"""Helpers for files, SQLite and text that know nothing of evaluation."""
