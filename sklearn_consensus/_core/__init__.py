"""Compilation, blocks of rows, and the arithmetic that all rules share."""
