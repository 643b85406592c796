"""YAML as orch reads and writes it, so that the node needs no library for it."""

from typing import IO, Any, Optional

from salt.exceptions import CommandExecutionError
from salt.serializers.yaml import deserialize, serialize

YAMLError = CommandExecutionError
load = safe_load = deserialize


def safe_dump(data: Any, stream: Optional[IO[str]] = None, **options: Any) -> Optional[str]:
    text = serialize(data, **{"default_flow_style": None, **options}) + "\n"
    if stream is None:
        return str(text)
    stream.write(text)
    return None


dump = safe_dump
