"""What Salt once carried for Python 2."""

import ipaddress

__all__ = ["ipaddress"]
