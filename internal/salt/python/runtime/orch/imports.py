"""Makes the tree's files and the stand-in for salt importable, from memory."""

import importlib
import linecache
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable, Dict, List, Optional, Set, Tuple

from orch.link import ask
from orch.values import Marks

# The files of the tree that have been compiled.
tree_files: Set[str] = set()
# Those that are modules, which outlast a call.
tree_modules: Set[str] = set()
# Each fault for what the stand-in lacks, also if the tree caught it.
lacks: List[Exception] = []
# The folders of the modules that are being loaded, which may import their neighbours.
neighbourhoods: List[Tuple[str, str]] = []


class Lacking(ImportError):
    def __init__(self, name: str) -> None:
        super().__init__(f"orch does not have Salt's {name}; call a function through __salt__, or use Python's library")
        lacks.append(self)


class LackingAttribute(AttributeError):
    pass


def execute(module: ModuleType, path: str, text: str) -> None:
    """Runs a file of the tree in a module."""
    tree_files.add(path)
    linecache.cache[path] = (len(text), None, text.splitlines(True), path)
    code = compile(text.encode("utf-8", "surrogateescape"), path, "exec", dont_inherit=True)
    Marks.learn_literals(code)
    module.__file__ = path
    exec(code, vars(module))


class Source:
    """A loader of one module."""

    def __init__(self, kind: Callable[[str], ModuleType], run: Callable[[ModuleType], None]) -> None:
        self._kind = kind
        self.exec_module = run

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return self._kind(spec.name)

    def spec(self, name: str, is_package: bool) -> ModuleSpec:
        loader: Any = self
        return ModuleSpec(name, loader, is_package=is_package)


class StandIn(ModuleType):
    """Salt has most of its modules loaded already, so trees reach them without an import."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        whole = f"{self.__name__}.{name}"
        try:
            if "__path__" not in vars(self):
                raise Lacking(whole)
            return importlib.import_module(whole)
        except Lacking as error:
            raise LackingAttribute(str(error)) from None


class BuiltIn(ModuleType):
    """salt.modules.NAME or salt.states.NAME, whose functions are orch's own."""

    FOLDERS = {"modules": "_modules", "states": "_states"}
    MODULES = {
        "cmdmod": "cmd",
        "aptpkg": "pkg",
        "yumpkg": "pkg",
        "zypperpkg": "pkg",
        "useradd": "user",
        "groupadd": "group",
        "systemd_service": "service",
        "linux_sysctl": "sysctl",
    }
    FUNCTIONS = {"cmd._run_quiet": "cmd.run", "cmd._run_all_quiet": "cmd.run_all", "cmd._retcode_quiet": "cmd.retcode"}

    def __getattr__(self, function: str) -> Any:
        if function.startswith("__"):
            raise AttributeError(function)
        _, kind, module = self.__name__.split(".")
        name = f"{self.MODULES.get(module, module)}.{function}"
        name = self.FUNCTIONS.get(name, name)
        if not ask("has", self.FOLDERS[kind], name):
            raise LackingAttribute(str(Lacking(f"{self.__name__}.{function}")))
        return built_in(self.FOLDERS[kind], name)


def built_in(folder: str, name: str) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        # Salt's own bookkeeping travels with the arguments, under such names.
        return ask("call", folder, name, list(args), {k: v for k, v in kwargs.items() if not k.startswith("__")})

    return call


class SaltFinder:
    """Comes first, so that a Salt which is installed on the node is never mixed in."""

    def __init__(self, sources: Dict[str, str]) -> None:
        self._sources = sources

    def find_spec(self, name: str, _path: Any = None, _target: Any = None) -> Optional[ModuleSpec]:
        parts = name.split(".")
        if parts[0] != "salt":
            return None
        if len(parts) in (2, 3) and parts[1] in BuiltIn.FOLDERS:
            return Source(BuiltIn if parts[2:] else StandIn, lambda _: None).spec(name, not parts[2:])
        stem = "/".join(parts)
        path = stem + ".py" if stem + ".py" in self._sources else stem + "/__init__.py"
        if path not in self._sources:
            raise Lacking(name)
        code = compile(self._sources[path], path, "exec")
        return Source(StandIn, lambda module: exec(code, vars(module))).spec(name, path.endswith("/__init__.py"))


class TreeFinder:
    """Comes last, so that a module of the tree can import a library of its own name."""

    # The package tree._modules is the folder _modules.
    ROOT = "tree"

    def __init__(self, prepare: Callable[[ModuleType], None]) -> None:
        self._prepare = prepare

    def find_spec(self, name: str, path: Any = None, _target: Any = None) -> Optional[ModuleSpec]:
        last = name.rpartition(".")[2]
        if name == self.ROOT:
            return self._spec(name, ".", "", "")
        if path is None:
            folders = ["_utils"] + [folder for folder, own in neighbourhoods[-1:] if own != last]
        else:
            folders = [entry[len("salt://") :] for entry in path if entry.startswith("salt://")]
        for folder in folders:
            stem = last if folder == "." else f"{folder}/{last}"
            found = ask("source", stem)
            if found:
                return self._spec(name, stem, *found)
        return None

    def _spec(self, name: str, stem: str, path: str, text: str) -> ModuleSpec:
        """path is empty for a folder with no __init__.py."""

        def run(module: ModuleType) -> None:
            if path:
                tree_modules.add(path)
                self._prepare(module)
                execute(module, path, text)

        is_package = path != stem + ".py"
        spec = Source(ModuleType, run).spec(name, is_package)
        if is_package:
            spec.submodule_search_locations = ["salt://" + stem]
        return spec


def install(sources: Dict[str, str], prepare: Callable[[ModuleType], None]) -> None:
    sys.meta_path.insert(0, SaltFinder(sources))
    sys.meta_path.append(TreeFinder(prepare))
