"""Render templates with real Jinja2, or with Salt, for the Go tests to compare with.

Reads {"files", "templates", "salt"} as JSON, and writes a list of outputs, with null for an error.
"""

import json
import logging
import os
import sys
import tempfile
from typing import Any, Callable, Optional

import jinja2.sandbox

Render = Callable[[str, dict[str, Any]], str]


def plain(files: dict[str, str]) -> Render:
    def render(text: str, variables: dict[str, Any]) -> str:
        environment = jinja2.sandbox.SandboxedEnvironment(
            loader=jinja2.DictLoader(files),
            undefined=jinja2.StrictUndefined,
            extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
        )
        environment.globals.update(variables)
        return environment.from_string(text).render()

    return render


def salted(files: dict[str, str], folder: str) -> Render:
    import salt.config
    import salt.fileclient
    import salt.utils.templates

    for name, text in files.items():
        path = os.path.join(folder, "tree", name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "w", encoding="utf-8") as file:
            file.write(text)
    opts = salt.config.DEFAULT_MINION_OPTS.copy() | {
        "file_client": "local",
        "cachedir": os.path.join(folder, "cache"),
        "extension_modules": os.path.join(folder, "modules"),
        "file_roots": {"base": [os.path.join(folder, "tree")]},
    }
    context = {"opts": opts, "saltenv": "base", "fileclient": salt.fileclient.get_file_client(opts)}
    return lambda text, variables: salt.utils.templates.render_jinja_tmpl(text, context | variables)


def attempt(render: Render, text: str, variables: str) -> Optional[str]:
    try:
        return render(text, json.loads(variables))
    except Exception:
        return None


def main() -> None:
    logging.disable()
    request = json.load(sys.stdin)
    files = request["files"]
    with tempfile.TemporaryDirectory() as folder:
        render = salted(files, folder) if request["salt"] else plain(files)
        json.dump([attempt(render, text, files["variables.json"]) for text in request["templates"]], sys.stdout)


if __name__ == "__main__":
    main()
