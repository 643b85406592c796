"""Stands in for the parts of Salt that the modules of a tree import."""
