"""Decorators of a module's functions."""

import functools
from typing import Any, Callable, Dict, Optional

from salt.exceptions import CommandExecutionError

Function = Callable[..., Any]


def memoize(func: Function) -> Function:
    results: Dict[str, Any] = {}

    @functools.wraps(func)
    def remembering(*args: Any, **kwargs: Any) -> Any:
        key = repr((args, sorted(kwargs.items())))
        if key not in results:
            results[key] = func(*args, **kwargs)
        return results[key]

    return remembering


class _Withdrawn:
    """Takes a function's place. Being no function, it is not exported."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, *_args: Any, **_kwargs: Any) -> Any:
        raise CommandExecutionError(f"{self._name} depends on something that this machine lacks")


def depends(*dependencies: Any, fallback_function: Optional[Function] = None) -> Callable[[Function], Function]:
    """Each dependency is a bool, or a name that the module must have imported."""

    def decorate(func: Function) -> Function:
        if all(need in func.__globals__ if isinstance(need, str) else need for need in dependencies):
            return func
        return fallback_function or _Withdrawn(func.__name__)

    return decorate
