"""The DuckDB file through which SQL sees every published table."""
