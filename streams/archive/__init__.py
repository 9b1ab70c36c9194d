"""The archive: every request, verdict, session and alert, in Parquet files."""
