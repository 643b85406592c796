"""IDs in the form of Salt's jobs, which modules use to name things."""

from datetime import datetime, timezone
from typing import Any


def gen_jid(_opts: Any = None) -> str:
    return datetime.now(timezone.utc).strftime("%Y%m%d%H%M%S%f")
