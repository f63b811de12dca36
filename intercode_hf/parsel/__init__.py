"""Parsel: an outline of functions in prose, several sampled bodies for each, and a search for a set that passes."""
