"""The methods that the FETSGAN paper compares itself with."""
