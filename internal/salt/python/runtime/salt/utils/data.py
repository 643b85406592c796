"""Looking into nested data."""

import contextlib
from typing import Any, Callable, Dict, List, Mapping, Optional

from orch.imports import built_in


def traverse_dict_and_list(data: Any, key: Any, default: Any = None, delimiter: str = ":") -> Any:
    for step in key.split(delimiter) if isinstance(key, str) else key if isinstance(key, (list, tuple)) else [key]:
        try:
            data = _member(data, step)
        except (LookupError, TypeError, ValueError):
            return default
    return data


traverse_dict = traverse_dict_and_list


def _member(data: Any, step: Any) -> Any:
    if isinstance(data, Mapping):
        return data[step] if step in data else data[built_in("_modules", "slsutil.deserialize")("yaml", step)]
    if not isinstance(data, list):
        raise TypeError(step)
    for item in data:
        if isinstance(item, Mapping) and step in item:
            return item[step]
    return data[int(step)]


def is_true(value: Any = None) -> bool:
    with contextlib.suppress(TypeError, ValueError):
        return float(value) > 0
    return value.lower() == "true" if isinstance(value, str) else bool(value)


def is_list(value: Any) -> bool:
    return isinstance(value, list)


def compare_dicts(old: Optional[Mapping[Any, Any]] = None, new: Optional[Mapping[Any, Any]] = None) -> Dict[Any, Any]:
    old, new = old or {}, new or {}
    differing = [key for key in {**old, **new} if key not in old or key not in new or old[key] != new[key]]
    return {key: {"old": old.get(key, ""), "new": new.get(key, "")} for key in differing}


def compare_lists(old: List[Any], new: List[Any]) -> Dict[str, List[Any]]:
    sides = {"new": [item for item in new if item not in old], "old": [item for item in old if item not in new]}
    return {side: items for side, items in sides.items() if items}


def decode(data: Any, encoding: Optional[str] = None, errors: str = "strict") -> Any:
    return _mapped(data, lambda v: v.decode(encoding or "utf-8", errors) if isinstance(v, bytes) else v)


def encode(data: Any, encoding: Optional[str] = None, errors: str = "strict") -> Any:
    return _mapped(data, lambda v: v.encode(encoding or "utf-8", errors) if isinstance(v, str) else v)


def _mapped(data: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(data, Mapping):
        return {change(key): _mapped(value, change) for key, value in data.items()}
    if isinstance(data, (list, tuple)):
        return [_mapped(item, change) for item in data]
    return change(data)
