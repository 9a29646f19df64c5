"""What retrievers and LLM steps take and give: a dialogue so far, and a list of items for it."""
