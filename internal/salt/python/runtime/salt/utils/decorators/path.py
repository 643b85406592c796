"""Decorators for functions that need a program."""

import functools
from typing import Any, Callable, List

from salt.exceptions import CommandNotFoundError
from salt.utils import path
from salt.utils.decorators import Function


def which_bin(exes: List[str]) -> Callable[[Function], Function]:
    def decorate(func: Function) -> Function:
        @functools.wraps(func)
        def checking(*args: Any, **kwargs: Any) -> Any:
            if path.which_bin(exes) is None:
                raise CommandNotFoundError(f"{func.__name__} needs the program {' or '.join(exes)}")
            return func(*args, **kwargs)

        return checking

    return decorate


def which(exe: str) -> Callable[[Function], Function]:
    return which_bin([exe])
