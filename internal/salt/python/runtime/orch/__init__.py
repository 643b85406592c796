"""Runs the Python of a tree for the Go program that started this process."""
