"""Realistic synthetic time series with FETSGAN, in JAX."""
