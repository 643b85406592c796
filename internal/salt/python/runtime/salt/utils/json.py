"""JSON that also writes __pillar__ and __grains__, and leaves accents as they are."""

import json
from typing import IO, Any

load, loads = json.load, json.loads


def dumps(obj: Any, **kwargs: Any) -> str:
    return json.dumps(obj, **{"ensure_ascii": False, "default": dict, **kwargs})


def dump(obj: Any, fp: IO[str], **kwargs: Any) -> None:
    fp.write(dumps(obj, **kwargs))
