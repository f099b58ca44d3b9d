"""DataFrames to typed columns and back: types, time, entities, rules and what is withheld."""
