"""Calling fitted members, and reading what they return."""
