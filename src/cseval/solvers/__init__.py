"""Solvers turn a question into model calls and a final reply."""
