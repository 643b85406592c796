"""HTTP, as the module http does it."""

from orch.imports import built_in

query = built_in("_modules", "http.query")
