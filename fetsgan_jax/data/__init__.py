"""Typed columns to arrays and back: codecs, calendar inputs, statistics and windows."""
