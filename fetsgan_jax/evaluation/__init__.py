"""Jitted evaluators on arrays, and plots."""
