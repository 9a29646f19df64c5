"""MemInsight's steps and tasks. Each step has a file with its prompt."""
