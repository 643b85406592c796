"""Values as they cross the pipe: JSON, with a tag around whatever JSON would change. See values.go."""

import base64
import datetime
import math
import os
from collections.abc import Iterable, Mapping
from types import CodeType
from typing import Any, Dict

MAX_DEPTH = 64


class Marks:
    """Tells the texts that a node may have chosen from the author's own, for one call.

    The author's are known by identity, since a node's text can be made to equal any of them.
    """

    literals: Dict[int, str] = {}
    # Whether an earlier call may have kept what a node reported, as a cache does.
    kept = False

    def __init__(self) -> None:
        self.exposed = Marks.kept
        self.given: Dict[int, str] = {}

    @classmethod
    def learn_literals(cls, constant: object) -> None:
        if isinstance(constant, str):
            cls.literals[id(constant)] = constant
        elif isinstance(constant, CodeType):
            cls.learn_literals(constant.co_consts)
        elif isinstance(constant, (tuple, frozenset)):
            for member in constant:
                cls.learn_literals(member)

    def is_reported(self, text: str) -> bool:
        return self.exposed and id(text) not in self.literals and id(text) not in self.given


def decode(sent: Any, marks: Marks) -> Any:
    if isinstance(sent, str):
        marks.given[id(sent)] = sent
    elif isinstance(sent, list):
        return [decode(item, marks) for item in sent]
    elif isinstance(sent, dict):
        ((tag, content),) = sent.items()
        return _untag(tag, content, marks)
    return sent


def _untag(tag: str, content: Any, marks: Marks) -> Any:
    if tag == "dict":
        members = decode(content, marks)
        return dict(zip(members[::2], members[1::2]))
    if tag == "tuple":
        return tuple(decode(content, marks))
    if tag == "float":
        return float(content)
    if tag == "reported":
        marks.exposed = True
        return decode(content, Marks())
    data = base64.b64decode(content)
    return data if tag == "bytes" else data.decode("utf-8", "surrogateescape")


def encode(value: Any, marks: Marks, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError(f"the value nests more than {MAX_DEPTH} levels deep, or contains itself")
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**63 else str(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": repr(value)}
    if isinstance(value, str):
        return {"reported": _encode_text(value)} if marks.is_reported(value) else _encode_text(value)
    if isinstance(value, (bytes, bytearray)):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, (datetime.date, datetime.time, os.PathLike)):
        return encode(str(value), marks)
    if isinstance(value, Mapping):
        return {"dict": [encode(part, marks, depth + 1) for pair in value.items() for part in pair]}
    if isinstance(value, (set, frozenset)):
        value = sorted(value, key=lambda member: (type(member).__name__, member))
    if not isinstance(value, Iterable):
        raise TypeError(f"the type {type(value).__name__} cannot leave Python; give text, numbers, lists and dicts")
    items = [encode(item, marks, depth + 1) for item in value]
    return {"tuple": items} if isinstance(value, tuple) else items


def _encode_text(text: str) -> Any:
    try:
        text.encode()
    except UnicodeEncodeError:
        return {"text": base64.b64encode(text.encode("utf-8", "surrogateescape")).decode()}
    return text
