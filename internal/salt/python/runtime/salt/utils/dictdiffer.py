"""What differs between two dicts."""

from typing import Any, Dict, Iterable, Mapping, Optional, Set


class DictDiffer:
    def __init__(self, current_dict: Mapping[Any, Any], past_dict: Mapping[Any, Any]) -> None:
        self.current_dict = current_dict
        self.past_dict = past_dict

    def added(self) -> Set[Any]:
        return set(self.current_dict) - set(self.past_dict)

    def removed(self) -> Set[Any]:
        return set(self.past_dict) - set(self.current_dict)

    def changed(self) -> Set[Any]:
        return {key for key, value in self.current_dict.items() if self.past_dict.get(key, value) != value}

    def unchanged(self) -> Set[Any]:
        return set(self.current_dict) - self.added() - self.changed()


diff = DictDiffer


def deep_diff(old: Any, new: Any, ignore: Optional[Iterable[Any]] = None) -> Dict[str, Any]:
    ignored = set(ignore or ())
    sides = {"old": _unlike(old or {}, new or {}, ignored), "new": _unlike(new or {}, old or {}, ignored)}
    return {side: part for side, part in sides.items() if part}


def _unlike(own: Mapping[Any, Any], other: Mapping[Any, Any], ignored: Set[Any]) -> Dict[Any, Any]:
    part = {}
    for key, value in own.items():
        if key in ignored or (key in other and other[key] == value):
            continue
        both_nest = isinstance(value, Mapping) and isinstance(other.get(key), Mapping)
        part[key] = _unlike(value, other[key], ignored) if both_nest else value
    return part
