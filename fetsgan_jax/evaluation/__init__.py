"""Evaluators on arrays; then the verdict, plots and the report."""
