"""Comparison and diagnosis of finished runs."""
