"""A lasting memory for agents, and its search."""
