"""Flax modules. They know nothing of losses or files."""
