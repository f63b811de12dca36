"""Runs: generating episodes, storing them, and scoring them by replay."""
