"""The loaders that modules call for themselves."""

from typing import Any, Callable, Dict

from orch.loader import Functions, functions


def minion_mods(*_args: Any, **_kwargs: Any) -> Functions:
    return functions


def matchers(opts: Dict[str, Any], **_kwargs: Any) -> Dict[str, Callable[..., Any]]:
    def matcher(kind: str) -> Callable[..., Any]:
        def match(tgt: str, minion_id: Any = None, **_kwargs: Any) -> Any:
            by_id = {"minion_id": minion_id or opts["id"]} if kind in ("compound", "glob", "list", "pcre") else {}
            return functions["match." + kind](tgt, **by_id)

        return match

    kinds = ("compound", "glob", "grain", "grain_pcre", "ipcidr", "list", "pcre", "pillar", "pillar_pcre")
    return {f"{kind}_match.match": matcher(kind) for kind in kinds}
