"""The Salt whose language orch speaks, as in the grain saltversion."""

__version__ = "3007.1"
__version_info__ = (3007, 1)
