"""Libraries that Salt carries with it."""
