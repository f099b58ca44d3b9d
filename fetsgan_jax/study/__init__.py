"""The FETSGAN paper's experiments: its Table 1 and its Figures 2 to 4."""
