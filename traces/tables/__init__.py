"""Traces that are tables: published data sets, CSV, Parquet and frames."""
