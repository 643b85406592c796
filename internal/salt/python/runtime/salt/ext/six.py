"""What modules that were written for Python 2 and 3 at once take from six."""

import builtins
import io
import sys
from types import ModuleType
from typing import Any, Iterator, Mapping, Tuple

PY2, PY3 = False, True
string_types, integer_types = (str,), (int,)
text_type, binary_type = str, bytes
StringIO, BytesIO = io.StringIO, io.BytesIO

moves = sys.modules[__name__ + ".moves"] = ModuleType(__name__ + ".moves")
vars(moves).update({name: getattr(builtins, name) for name in ("filter", "input", "map", "range", "zip")})
vars(moves).update(StringIO=io.StringIO)


def iteritems(mapping: Mapping[Any, Any]) -> Iterator[Tuple[Any, Any]]:
    return iter(mapping.items())


def iterkeys(mapping: Mapping[Any, Any]) -> Iterator[Any]:
    return iter(mapping)


def itervalues(mapping: Mapping[Any, Any]) -> Iterator[Any]:
    return iter(mapping.values())
