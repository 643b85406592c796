"""Finds the tree's functions by Salt's rules: __virtual__, __func_alias__ and the dunders."""

import functools
import importlib
import inspect
import sys
import threading
from types import ModuleType
from typing import Any, Callable, Dict, Iterator, List, Mapping, NamedTuple, Optional, Tuple

from orch import dunders
from orch.imports import Lacking, TreeFinder, built_in, lacks, neighbourhoods
from orch.link import ask, current, thread

Function = Callable[..., Any]


class Module(NamedTuple):
    names: List[str]
    functions: Dict[str, Function]


class Declined(Exception):
    """A module's __virtual__ has said that it is not for this machine."""


_loading = threading.RLock()
# A module that failed or declined is tried again, because a state may since have installed what it needs.
_loaded: Dict[str, Module] = {}


def load(path: str) -> Module:
    with _loading:
        if path not in _loaded:
            stem = path[: -len("/__init__.py" if path.endswith("/__init__.py") else ".py")]
            folder, _, own = stem.rpartition("/")
            name = TreeFinder.ROOT + "." + stem.replace("/", ".")
            _loaded[path] = Module([], {})  # for a __virtual__ that asks for a function of its own name
            neighbourhoods.append((folder, own))
            thread.loading += 1
            try:
                _loaded[path] = _import(name, path, own)
            except BaseException:
                del _loaded[path]
                sys.modules.pop(name, None)
                importlib.invalidate_caches()
                raise
            finally:
                thread.loading -= 1
                neighbourhoods.pop()
        return _loaded[path]


def _import(name: str, path: str, stem: str) -> Module:
    lacked = len(lacks)
    module = importlib.import_module(name)
    own = vars(module)
    if isinstance(own["__opts__"], dict):
        own["__opts__"] = dunders.opts(own["__opts__"])
    if not path.startswith("_grains/"):  # A grain's module has to make its own __salt__ in Salt.
        own.update({key: value for key, value in _dunders().items() if key != "__opts__"})
    if inspect.isfunction(own.get("__init__")):
        own["__init__"](own["__opts__"])
    verdict = own["__virtual__"]() if "__virtual__" in own else stem
    verdict, reason = (verdict + (None,))[:2] if isinstance(verdict, tuple) else (verdict, None)
    if not verdict and len(lacks) > lacked:
        raise lacks[lacked]  # In Salt it would have loaded.
    if not verdict:
        raise Declined(f"the __virtual__ of {path} declines" + (f": {reason}" if reason else ""))
    called = verdict if isinstance(verdict, str) else own.get("__virtualname__", stem)
    return Module([called, *own.get("__virtual_aliases__", ())], dict(_exported(module)))


def _exported(module: ModuleType) -> Iterator[Tuple[str, Function]]:
    own = vars(module)
    aliases = own.get("__func_alias__", {})
    for name in own.get("__load__") or own.get("__all__") or sorted(own):
        member = own[name]
        is_own = inspect.isfunction(member) and member.__module__.startswith(TreeFinder.ROOT + ".")
        if not name.startswith("_") and (is_own or isinstance(member, functools.partial)):
            yield aliases.get(name, name), member


def find(folder: str, name: str) -> Optional[Function]:
    """Returns the tree's own function. It raises Declined if that is why there is none."""
    module, _, function = name.partition(".")
    declined = None
    for path in _providers(folder, name):
        try:
            loaded = load(path)
        except Declined as error:
            declined = error
            continue
        if module in loaded.names and function in loaded.functions:
            return loaded.functions[function]
    if declined:
        raise declined
    return None


@functools.lru_cache(maxsize=None)
def _providers(folder: str, name: str) -> List[str]:
    return list(ask("providers", folder, name))


class Functions(Mapping[str, Function]):
    """__salt__ or __states__: the tree's own functions, and then orch's."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def __getitem__(self, name: str) -> Function:
        try:
            return find(self._folder, name) or self._built_in(name)
        except Declined:
            return self._built_in(name)

    def _built_in(self, name: str) -> Function:
        if not ask("has", self._folder, name):
            raise KeyError(name)
        function = built_in(self._folder, name)
        runas = current().low.get("runas")
        if runas and name.startswith(("cmd.run", "cmd.retcode", "cmd.shell", "cmd.script")):
            return functools.partial(function, runas=runas)
        return function

    def __getattr__(self, module: str) -> Any:
        if module.startswith("_"):
            raise AttributeError(module)
        return _Members(self, module)

    def __iter__(self) -> Iterator[str]:
        return iter(ask("names", self._folder))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class _Members:
    """__salt__.pillar, as in __salt__.pillar.get()."""

    def __init__(self, functions: Functions, module: str) -> None:
        self._functions = functions
        self._module = module

    def __getattr__(self, function: str) -> Function:
        return self._functions[f"{self._module}.{function}"]


class Utils(Functions):
    """__utils__: the tree's _utils, and then the stand-in's salt.utils."""

    def _built_in(self, name: str) -> Function:
        module, _, member = name.partition(".")
        try:
            function: Function = getattr(importlib.import_module("salt.utils." + module), member)
        except (Lacking, AttributeError):
            raise KeyError(name) from None
        return function


functions = Functions("_modules")


def _dunders() -> Dict[str, Any]:
    return {
        "__salt__": functions,
        "__states__": Functions("_states"),
        "__utils__": Utils("_utils"),
        "__grains__": dunders.grains,
        "__pillar__": dunders.pillar,
        "__opts__": dunders.opts({}),
        "__context__": dunders.context,
        "__low__": dunders.low,
        "__env__": current().opts["__env__"],
    }


def prepare(module: ModuleType) -> None:
    vars(module).update(_dunders())
