"""The smallest decoder for format 1's default method for streams, which is no longer trained."""
