"""The client for every LLM and embedding model, with its cache, retries, budget, batches and embedded server."""
