"""The mappings behind __grains__, __pillar__, __opts__ and __low__. A module keeps them from call to call."""

import copy
from typing import Any, Callable, Dict, Iterator, MutableMapping

from orch.link import ask, current


class View(MutableMapping[Any, Any]):
    """A dict that belongs to the current call."""

    def __init__(self, target: Callable[[], Dict[Any, Any]]) -> None:
        self._target = target

    def __getitem__(self, key: Any) -> Any:
        return self._target()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._target()[key] = value

    def __delitem__(self, key: Any) -> None:
        del self._target()[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._target())

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(self.copy())

    def __deepcopy__(self, memo: Dict[int, Any]) -> Dict[Any, Any]:
        return copy.deepcopy(self.copy(), memo)

    def copy(self) -> Dict[Any, Any]:
        return dict(self)

    __copy__ = copy
    value = copy


class Data(View):
    """The grains or the pillar. A key is fetched when it is read, since a template may have changed it."""

    def __init__(self, name: str) -> None:
        super().__init__(lambda: current().read[name])
        self._name = name

    def __getitem__(self, key: Any) -> Any:
        read = self._target()
        if key not in read:
            found, value = ask("get", self._name, key)
            if not found:
                raise KeyError(key)
            read[key] = value
        return read[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        ask("set", self._name, key, value)
        self._target()[key] = value

    def __delitem__(self, key: Any) -> None:
        self[key]
        ask("delete", self._name, key)
        del self._target()[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(ask("keys", self._name))


grains = Data("grains")
pillar = Data("pillar")
low = View(lambda: current().low)
context: Dict[Any, Any] = {}


def opts(defaults: Dict[str, Any]) -> View:
    """defaults are those that a module declares in an __opts__ of its own."""

    def target() -> Dict[str, Any]:
        own = current().opts
        for key, value in dict(defaults, grains=grains, pillar=pillar).items():
            own.setdefault(key, value)
        return own

    return View(target)
