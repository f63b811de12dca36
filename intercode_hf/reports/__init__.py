"""Reading, comparing and publishing results."""
