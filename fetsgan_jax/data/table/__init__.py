"""Between a typed frame and series of numbers: roles, kinds and rules, and the way back."""
