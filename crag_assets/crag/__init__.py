"""CRAG (Zhu et al., 2025). Each LLM step has a file with its prompt and its table."""
