"""Formats of data."""
