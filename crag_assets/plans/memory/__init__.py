"""The stages of MemInsight's three tasks."""
