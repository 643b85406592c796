"""Salt's name for Python's own class."""

from collections import OrderedDict

__all__ = ["OrderedDict"]
