"""The two papers' experiments, each from one command."""
