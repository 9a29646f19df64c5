"""One reader a source, all giving the same tables."""
