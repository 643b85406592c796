"""YAML, as slsutil reads and writes it."""

from typing import Any

from orch.imports import built_in


def serialize(obj: Any, **options: Any) -> Any:
    return built_in("_modules", "slsutil.serialize")("yaml", obj, **options)


def deserialize(stream_or_string: Any) -> Any:
    text = stream_or_string.read() if hasattr(stream_or_string, "read") else stream_or_string
    return built_in("_modules", "slsutil.deserialize")("yaml", text.decode() if isinstance(text, bytes) else text)
