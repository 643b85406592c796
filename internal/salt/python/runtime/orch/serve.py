"""Answers the requests of the Go program."""

import contextlib
import inspect
import json
import linecache
import logging
import os
import queue
import threading
import traceback
from types import ModuleType
from typing import IO, Any, Callable, Dict, List, Optional, Set, Tuple

from orch import dunders, imports, link, loader
from orch.values import Marks, decode, encode

_initialised: Set[str] = set()


def _found(folder: str, name: str) -> loader.Function:
    function = link.current().function = loader.find(folder, name)
    if function is None:
        raise LookupError(f"there is no function {name}")
    return function


def _parameters(function: loader.Function) -> List[str]:
    parameters = inspect.signature(function).parameters.values()
    return ["**kwargs" if p.kind is p.VAR_KEYWORD else p.name for p in parameters if p.kind is not p.VAR_POSITIONAL]


def describe(folder: str, name: str) -> Dict[str, Any]:
    try:
        function = loader.find(folder, name)
    except loader.Declined as error:
        return {"declined": str(error)}
    if function is None:
        return {}
    watches = folder == "_states" and _hook(name, "mod_watch") is not None
    return {"parameters": _parameters(function), "watches": watches}


def _hook(name: str, hook: str) -> Optional[loader.Function]:
    with contextlib.suppress(loader.Declined):
        return loader.find("_states", name.partition(".")[0] + "." + hook)
    return None


def call(name: str, args: List[Any], kwargs: Dict[str, Any]) -> Tuple[Any, Any]:
    dunders.context.pop("retcode", None)  # A state, or a call that raised, may have left one.
    returned = _found("_modules", name)(*args, **kwargs)
    return returned, dunders.context.pop("retcode", 0)


def state(name: str, kwargs: Dict[str, Any], watching: bool) -> Any:
    module, _, called = name.partition(".")
    low = link.current().low = dict(kwargs, state=module, fun=called)
    function = _found("_states", f"{module}.mod_watch" if watching else name)
    initialise = None if module in _initialised else _hook(name, "mod_init")
    if initialise and initialise(low):
        _initialised.add(module)
    parameters = _parameters(function)
    if "runas" not in parameters:
        kwargs.pop("runas", None)  # It is for the commands that the function runs.
    if watching:
        kwargs = {k: v for k, v in dict(kwargs, sfun=called).items() if k in parameters or "**kwargs" in parameters}
    return function(**kwargs)


def grains(paths: List[str]) -> Tuple[Dict[Any, Any], List[Any]]:
    found: Dict[Any, Any] = {}
    failures = []
    for path in paths:
        try:
            functions = loader.load(path).functions
        except loader.Declined:
            continue
        for function in functions.values():
            try:
                found.update(_grains_of(function, found))
            except (ImportError, imports.LackingAttribute):
                raise  # Salt, with its libraries, would not have failed.
            except Exception as error:
                failures.append(_failure(error))
    return found, failures


def _grains_of(function: loader.Function, earlier: Dict[Any, Any]) -> Dict[Any, Any]:
    link.current().function = function
    signature = inspect.signature(function)
    kwargs: Dict[str, Any] = {"proxy": None} if "proxy" in signature.parameters else {}
    if "grains" in signature.parameters:
        kwargs["grains"] = {**dunders.grains, **earlier}
    try:
        signature.bind(**kwargs)
    except TypeError:
        return {}  # It needs arguments, so it only serves the others.
    returned = function(**kwargs)
    if not isinstance(returned, dict):
        return {}
    encode(returned, link.current().marks)  # so that a fault in it is this function's
    return returned


def render(path: str, text: str, variables: Dict[str, Any]) -> Any:
    module = ModuleType(os.path.splitext(os.path.basename(path))[0])
    loader.prepare(module)
    own = vars(module)
    own.update({name: own[f"__{name}__"] for name in ("salt", "grains", "pillar", "opts")})
    own.update(variables, __sls__=variables.get("sls", ""))
    imports.execute(module, path, text)
    link.current().function = own.get("run")
    if not callable(own.get("run")):
        raise LookupError(f"{path} has no function run(), which would return its content")
    return own["run"]()


def pillar(path: str, config: Any) -> Any:
    function = link.current().function = loader.load(path).functions.get("ext_pillar")
    if function is None:
        raise LookupError(f"{path} has no function ext_pillar()")
    given = (dunders.opts({})["id"], dunders.pillar.copy())
    if isinstance(config, dict):
        return function(*given, **config)
    return function(*given, *(config if isinstance(config, list) else [config]))


OPERATIONS: Dict[str, Callable[..., Any]] = {f.__name__: f for f in (describe, call, state, grains, render, pillar)}


def _failure(error: BaseException) -> Dict[str, Any]:
    """Describes an exception by the lines of the tree that it passed through, the innermost last."""
    places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    message = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    kind = getattr(error, "failure", "")
    if kind or isinstance(error, (imports.Lacking, imports.LackingAttribute, loader.Declined)):
        message = str(error)
    elif isinstance(error, SyntaxError):
        message = f"{type(error).__name__}: {error.msg}"
        places.append((error.filename or "", error.lineno or 0))
    elif isinstance(error, ModuleNotFoundError):
        message += "; install it for this machine's python3"
    places = [place for place in places if place[0] in imports.tree_files]
    code = getattr(link.current().function, "__code__", None)
    if not places and code:
        places = [(code.co_filename, code.co_firstlineno)]
    frames = [[path, line, linecache.getline(path, line).strip()] for path, line in places]
    return {"message": message, "frames": frames, "declined": kind == "declined"}


def _outcome(number: int, operation: str, arguments: Any, opts: Any) -> Tuple[str, int, Any]:
    own = link.thread.call = link.Call(number, opts)
    if own.opts.pop("confined"):
        own.opts["cachedir"] = os.environ["TMPDIR"]
    link.active.append(own)
    try:
        return "done", number, encode(OPERATIONS[operation](*decode(arguments, own.marks)), own.marks)
    except BaseException as error:
        return "failed", number, encode(_failure(error), own.marks)
    finally:
        if own.marks.exposed and (imports.tree_modules or dunders.context):
            Marks.kept = True
        link.active.remove(own)
        link.thread.call = None


def _answer(*request: Any) -> None:
    link.send(*_outcome(*request))


def _listen(incoming: IO[bytes], idle: threading.Lock, for_main: "queue.Queue[Optional[List[Any]]]") -> None:
    for line in incoming:
        kind, *rest = json.loads(line)
        if kind == "answer":
            link.deliver(*rest)
        elif idle.acquire(blocking=False):
            for_main.put(rest)
        else:
            threading.Thread(target=_answer, args=rest, daemon=True).start()
    if link.active:
        os._exit(1)  # The Go program has died.
    for_main.put(None)


def serve(sources: Dict[str, str], incoming: IO[bytes]) -> None:
    """Runs a request in the main thread if that is free, since only there can a module use signals."""
    for descriptor in (3, 4):
        os.set_inheritable(descriptor, False)
    logging.basicConfig(format="%(name)s: %(message)s")
    for level in ("trace", "garbage", "profile"):
        setattr(logging.Logger, level, logging.Logger.debug)
    imports.install(sources, loader.prepare)
    idle = threading.Lock()
    for_main: queue.Queue[Optional[List[Any]]] = queue.Queue()
    threading.Thread(target=_listen, args=(incoming, idle, for_main), daemon=True).start()
    for request in iter(for_main.get, None):
        outcome = _outcome(*request)
        idle.release()  # before the next request can come
        link.send(*outcome)
