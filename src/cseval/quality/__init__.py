"""Validation of question sets."""
