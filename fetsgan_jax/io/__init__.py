"""Bytes and Python objects to DataFrames and back. Nothing here knows what a column is for."""
