"""Estates of any size on a light provider, multiplied from one cell that the real engine deployed.

A real apply of thousands of resources takes many minutes, since the engine rewrites the state after each.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import Lab, open_lab
from measuring import script, web_server

CELL_SIZE = 19
FIRST_CELL = "cell00000"

REPLAY = """here=$(dirname "$0")
for last in "$@"; do case $last in -out=*) saved=${last#-out=} ;; esac; done
case "$1 $2" in
  "version "*) cat "$here/version" ;;
  "providers schema") cat "$here/schema.json" ;;
  "plan -refresh-only") : >"$saved" ;;
  "plan -refresh=false") cat "$here/code.tfplan" >"$saved" ;;
  "show -json") if [ -s "$last" ]; then cat "$here/code.json"; else cat "$here/probe.json"; fi ;;
  *) echo "nothing was recorded for: $*" >&2; exit 1 ;;
esac"""


def stored_object(path: str, body: bytes) -> bytes:
    """Every object exists, just as the code has it."""
    found = {"id": path.rpartition("/")[2], "owner": "platform", "size": "small"}
    return body or json.dumps(found, separators=(",", ":")).encode()


def multiplied(value: Any, cells: int) -> str:
    """JSON in which each outermost list item that names the first cell is repeated for every cell."""
    if isinstance(value, dict):
        return (
            "{"
            + ",".join(f"{json.dumps(key)}:{multiplied(item, cells)}" for key, item in value.items())
            + "}"
        )
    if not isinstance(value, list):
        return json.dumps(value)
    texts = [json.dumps(item, separators=(",", ":")) for item in value]
    copies = (
        text.replace(FIRST_CELL, f"cell{cell:05}")
        for text in texts
        for cell in range(cells if FIRST_CELL in text else 1)
    )
    return f"[{','.join(copies)}]"


class Light:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        lab.copy("benchmark/light")
        lab.env["TF_VAR_cells"] = "1"
        lab.deploy()
        self.state = json.loads((lab.root / "terraform.tfstate").read_text())
        self.probe = lab.plan("-refresh-only")
        self.code = lab.plan("-refresh=false")
        self.recorded = lab.folder / "recorded"
        self.recorded.mkdir()
        shutil.copy(lab.folder / "saved.tfplan", self.recorded / "code.tfplan")
        (self.recorded / "version").write_text(lab.run(lab.engine, "version"))
        (self.recorded / "schema.json").write_text(lab.run(lab.engine, "providers", "schema", "-json"))

    def grow(self, cells: int) -> None:
        self.lab.env["TF_VAR_cells"] = str(cells)
        indented = json.dumps(json.loads(multiplied(self.state, cells)), indent=2)
        (self.lab.root / "terraform.tfstate").write_text(indented)

    def replaying_engine(self, cells: int) -> str:
        """A script that answers driftd as the engine would for so many cells, at no cost."""
        folder = Path(shutil.copytree(self.recorded, self.lab.folder / f"replay-{cells}"))
        (folder / "probe.json").write_text(multiplied(self.probe, cells))
        (folder / "code.json").write_text(multiplied(self.code, cells))
        return script(folder / self.lab.engine, REPLAY)


@contextmanager
def open_light() -> Iterator[Light]:
    with web_server(stored_object) as cloud, open_lab("tofu") as lab:
        lab.env["TF_VAR_cloud"] = cloud
        yield Light(lab)
