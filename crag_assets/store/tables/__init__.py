"""The tables that several steps share. Parquet schemas, DuckDB comments and the docs derive from them."""
