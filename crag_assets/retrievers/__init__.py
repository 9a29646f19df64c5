"""Retrievers: each scores the catalogue for a dialogue, and `registry` lists them."""
