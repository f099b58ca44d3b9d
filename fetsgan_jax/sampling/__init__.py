"""From trained networks to series of numbers: new ones, continuations, and codes."""
