"""CRAG (Zhu et al., 2025): one file for each LLM step, with its prompt, its parser and its table."""
