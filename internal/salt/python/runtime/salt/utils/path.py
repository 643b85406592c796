"""Paths and programs."""

import os
import shutil
from typing import Iterable, Optional

# A daemon's PATH may lack these.
USUAL = "/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin"

islink, readlink, os_walk = os.path.islink, os.readlink, os.walk


def which(exe: Optional[str] = None) -> Optional[str]:
    return (shutil.which(exe) or shutil.which(exe, path=USUAL)) if exe else None


def which_bin(exes: Iterable[str]) -> Optional[str]:
    return next(filter(None, map(which, exes)), None)


def join(*parts: str) -> str:
    """Unlike in os.path.join, a later part that starts with a slash does not start afresh."""
    return os.path.normpath("/".join(filter(None, parts)).replace("//", "/"))
