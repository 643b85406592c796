"""The two pipes to the Go program, and the calls that are under way. child.go has the messages."""

import importlib
import itertools
import json
import os
import queue
import threading
from typing import Any, Dict, List, Optional

from orch.values import Marks, decode, encode

_outgoing = os.fdopen(4, "wb")
_sending = threading.Lock()
_numbers = itertools.count()
_waiting: Dict[int, "queue.Queue[List[Any]]"] = {}


class Call:
    """One request of the Go program."""

    def __init__(self, number: int, opts: Any) -> None:
        self.number = number
        self.marks = Marks()
        self.opts: Dict[str, Any] = decode(opts, self.marks)
        # What it has read of the grains and the pillar.
        self.read: Dict[str, Dict[Any, Any]] = {"grains": {}, "pillar": {}}
        self.low: Dict[str, Any] = {}
        # The tree's function, to blame for a fault that has no line.
        self.function: Any = None


class _Thread(threading.local):
    call: Optional[Call] = None
    loading = 0


thread = _Thread()
active: List[Call] = []


def current() -> Call:
    """A thread that the tree has started works for the latest call."""
    if thread.call is None and not active:
        raise RuntimeError("the job is over, so its functions and data are gone")
    return thread.call or active[-1]


def send(*message: Any) -> None:
    line = json.dumps(message).encode() + b"\n"
    with _sending:
        _outgoing.write(line)
        _outgoing.flush()


def ask(question: str, *arguments: Any) -> Any:
    call = current()
    encoded = encode(list(arguments), call.marks)
    number = next(_numbers)
    answers = _waiting[number] = queue.Queue()
    send("ask", call.number, number, question, encoded, bool(call.opts.get("test")), thread.loading > 0)
    failure, sent = answers.get()
    answer = decode(sent, call.marks)
    if not failure:
        return answer
    error = importlib.import_module("salt.exceptions").CommandExecutionError(answer)
    error.failure = failure
    raise error


def deliver(number: int, *answer: Any) -> None:
    _waiting.pop(number).put(list(answer))
