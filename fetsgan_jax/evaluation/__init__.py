"""Judges synthetic data against real data. `assessment.CHECKS` lists every check."""
