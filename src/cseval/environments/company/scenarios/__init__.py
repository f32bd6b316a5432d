"""Moves in which a product's semantics decide which of two writers' code runs."""
