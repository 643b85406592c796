"""Addresses, as the module network gives them."""

import ipaddress
import socket
from typing import Any, Optional

from orch.imports import built_in

interfaces = built_in("_modules", "network.interfaces")
ip_addrs = built_in("_modules", "network.ip_addrs")
ip_addrs6 = built_in("_modules", "network.ip_addrs6")
subnets = built_in("_modules", "network.subnets")
hw_addr = built_in("_modules", "network.hw_addr")
get_fqhostname = socket.getfqdn


def in_subnet(cidr: str, addr: Any = None) -> bool:
    addresses = ip_addrs() + ip_addrs6() if addr is None else [addr] if isinstance(addr, str) else addr
    return any(ipaddress.ip_address(address) in ipaddress.ip_network(cidr) for address in addresses)


def _version(ip: Any) -> int:
    try:
        return ipaddress.ip_address(ip).version
    except ValueError:
        return 0


def is_ip(ip: Any) -> bool:
    return _version(ip) != 0


def is_ipv4(ip: Any) -> bool:
    return _version(ip) == 4


def is_ipv6(ip: Any) -> bool:
    return _version(ip) == 6


def mac2eui64(mac: str, prefix: Optional[str] = None) -> Optional[str]:
    digits = "".join(character for character in mac if character not in ".:-")
    local_bit = 1 << 57
    identifier = int(digits[:6] + "fffe" + digits[6:], 16) | local_bit
    if prefix is None:
        return ipaddress.IPv6Address(identifier).exploded[20:]
    try:
        network = ipaddress.ip_network(prefix, strict=False)
        return f"{network[identifier]}/{network.prefixlen}"
    except (ValueError, IndexError):
        return None
