"""Rules that a table's rows keep: how each kind is found, and how output keeps it."""
