"""MemInsight's steps and tasks. Each step's file holds its prompt, its parser and its table."""
