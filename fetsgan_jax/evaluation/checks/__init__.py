"""The checks that compare statistics in NumPy. Those that search or learn lie one folder up."""
