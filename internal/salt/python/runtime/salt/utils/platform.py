"""orch runs on Linux alone, and has no proxy minions."""

import os


def is_linux() -> bool:
    return True


def is_aarch64() -> bool:
    return os.uname().machine == "aarch64"


def _never() -> bool:
    return False


is_windows = is_darwin = is_proxy = is_sunos = is_smartos = is_aix = _never
is_freebsd = is_netbsd = is_openbsd = is_junos = _never
