"""Measures of members, rules and rejection."""
