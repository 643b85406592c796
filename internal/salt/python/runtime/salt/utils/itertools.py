"""Iterators."""

from typing import Iterator, Optional


def split(orig: str, sep: Optional[str] = None) -> Iterator[str]:
    """Unlike str.split, it gives nothing for an empty text, nor for the end after a last separator."""
    parts = orig.split(sep)
    return iter(parts[:-1] if parts and not parts[-1] else parts)
