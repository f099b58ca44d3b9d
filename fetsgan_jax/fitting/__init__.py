"""What `api.fit` needs to know of each kind of model: its data, its preparation and its check."""
