"""Readers and writers for CSV, JSON, Excel and Parquet tables."""
