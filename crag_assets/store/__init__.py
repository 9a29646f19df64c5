"""Table schemas, and the content-addressed store of Parquet files."""
