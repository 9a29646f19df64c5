"""Reading one message: by the local reader, or by an LLM."""
