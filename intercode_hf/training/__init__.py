"""Adapters for Gymnasium and TRL."""
