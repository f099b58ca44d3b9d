"""The stored form of models and checkpoints, and its migrations. See docs/storage.md."""
