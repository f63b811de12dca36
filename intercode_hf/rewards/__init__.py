"""Pure functions from an outcome and the gold's outcome to a score, with the reason for it."""
