"""Reads a file with a library that shares no code with driftd. usage: read.py WHAT FILE [SCHEMA]"""

import json
import sys
from pathlib import Path
from typing import Any

import cmarkgfm
import jsonschema
import yaml  # type: ignore[import-untyped]


def closed(node: dict[str, Any]) -> dict[str, Any]:
    """The published schemas leave room for later fields. Today's output must need none of it."""
    return {**node, "additionalProperties": False} if "properties" in node else node


def violations(text: str, schema_file: str) -> list[str]:
    schema = json.loads(Path(schema_file).read_text(), object_hook=closed)
    kind = jsonschema.Draft202012Validator
    kind.check_schema(schema)
    errors = kind(schema, format_checker=kind.FORMAT_CHECKER).iter_errors(json.loads(text))
    return [f"{error.json_path}: {error.message}" for error in errors]


def main() -> None:
    what, text = sys.argv[1], Path(sys.argv[2]).read_text(encoding="utf-8")
    if what == "yaml":
        print(json.dumps(list(yaml.safe_load_all(text))))
    elif what == "markdown":
        print(json.dumps(cmarkgfm.github_flavored_markdown_to_html(text)))
    else:
        print(json.dumps(violations(text, sys.argv[3])))


if __name__ == "__main__":
    main()
