"""Files and tables to masked arrays and back."""
