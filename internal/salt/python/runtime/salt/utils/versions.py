"""Comparing versions."""

import functools
import re
from typing import Any, Callable, List, Optional, Tuple


@functools.total_ordering
class LooseVersion:
    def __init__(self, vstring: Any) -> None:
        self.vstring = str(vstring)
        parts = re.findall(r"\d+|[a-z]+|[^\da-z.]+", self.vstring)
        self.version = [int(part) if part.isdigit() else part for part in parts]

    def _key(self) -> List[Tuple[bool, Any]]:
        return [(isinstance(part, str), part) for part in self.version]

    def __eq__(self, other: object) -> bool:
        return self._key() == LooseVersion(other)._key()

    def __lt__(self, other: object) -> bool:
        return self._key() < LooseVersion(other)._key()

    def __str__(self) -> str:
        return self.vstring


def version_cmp(pkg1: Any, pkg2: Any) -> int:
    first, second = LooseVersion(pkg1), LooseVersion(pkg2)
    return (first > second) - (first < second)


def compare(ver1: Any = "", oper: str = "==", ver2: Any = "", cmp_func: Optional[Callable[..., int]] = None) -> bool:
    order = (cmp_func or version_cmp)(ver1, ver2)
    return {"<": order < 0, "<=": order <= 0, "==": order == 0, "!=": order != 0, ">=": order >= 0, ">": order > 0}[
        oper
    ]
