"""The first code of the child. Its sources come through a pipe, so nothing is put on the disk."""

import sys
from types import ModuleType
from typing import IO, Dict

# Each imports only those before it.
MODULES = ("values", "link", "dunders", "imports", "loader", "serve")


def start(sources: Dict[str, str], incoming: IO[bytes]) -> None:
    package = sys.modules["orch"] = ModuleType("orch")
    for name in MODULES:
        module = sys.modules["orch." + name] = ModuleType("orch." + name)
        setattr(package, name, module)
        path = f"orch/{name}.py"
        exec(compile(sources[path], path, "exec"), vars(module))
    sys.modules["orch.serve"].serve(sources, incoming)
