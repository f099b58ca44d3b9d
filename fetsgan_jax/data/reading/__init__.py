"""Files, frames and arrays to one typed frame. Nothing here knows what the columns are for."""
