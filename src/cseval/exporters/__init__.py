"""Runs, questions and requests in the formats of other tools."""
