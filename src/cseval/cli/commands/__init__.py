"""Argument parsing, one module for each group of commands."""
