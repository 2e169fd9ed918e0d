"""A script in the engine's place, with the plans that it would make of resources that are given as data."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from measuring import script

REPLAY = """here=$(dirname "$0")
kind=normal
for last in "$@"; do
  case $last in
    -out=*) saved=${last#-out=} ;;
    -refresh-only) kind=probe ;;
    -refresh=false) kind=code ;;
    -replace=*) kind=evaluated ;;
  esac
done
case $1 in
  version) cat "$here/version" ;;
  init) ;;
  providers) cat "$here/schema.json" ;;
  plan) echo $kind >"$saved" ;;
  show) cat "$here/$(cat "$last").json" ;;
  *) echo "nothing was recorded for: $*" >&2; exit 1 ;;
esac"""


@dataclass
class Resource:
    """It was deployed as the code has it, and `edits` were made by hand."""

    type: str
    name: str
    stored: dict[str, Any]
    edits: dict[str, Any] = field(default_factory=dict)
    sensitive: Sequence[str] = ()
    index: int | None = None

    @property
    def provider(self) -> str:
        return f"registry.opentofu.org/hashicorp/{self.type.partition('_')[0]}"

    @property
    def real(self) -> dict[str, Any]:
        return self.stored | self.edits

    @property
    def marks(self) -> dict[str, bool]:
        return dict.fromkeys(self.sensitive, True)

    def entry(self, **rest: Any) -> dict[str, Any]:
        address = f"{self.type}.{self.name}" + ("" if self.index is None else f"[{self.index}]")
        names = {"type": self.type, "name": self.name, "provider_name": self.provider}
        return {"address": address, "mode": "managed", **names, **rest}

    def change(self, before: Any, after: Any, *actions: str) -> dict[str, Any]:
        marks = {"before_sensitive": self.marks, "after_sensitive": self.marks, "after_unknown": {}}
        usual = ["no-op" if before == after else "update"]
        return self.entry(change={"actions": actions or usual, "before": before, "after": after, **marks})


def by_block(resources: Sequence[Resource]) -> list[list[Resource]]:
    blocks: dict[tuple[str, str], list[Resource]] = {}
    for resource in resources:
        blocks.setdefault((resource.type, resource.name), []).append(resource)
    return list(blocks.values())


def state(resources: Sequence[Resource]) -> dict[str, Any]:
    def instance(one: Resource) -> dict[str, Any]:
        paths = [[{"type": "get_attr", "value": name}] for name in one.sensitive]
        return {"index_key": one.index, "attributes": one.stored, "sensitive_attributes": paths}

    def entry(block: list[Resource]) -> dict[str, Any]:
        names = {"type": block[0].type, "name": block[0].name, "provider": f'provider["{block[0].provider}"]'}
        return {"mode": "managed", **names, "instances": list(map(instance, block))}

    return {"version": 4, "serial": 1, "lineage": "sizes", "resources": list(map(entry, by_block(resources)))}


def plan(kind: str, resources: Sequence[Resource]) -> dict[str, Any]:
    refreshes = kind in ("probe", "normal")

    def prior(one: Resource) -> dict[str, Any]:
        return one.real if refreshes else one.stored

    def objects(values: Sequence[dict[str, Any]]) -> dict[str, Any]:
        pairs = zip(resources, values, strict=False)
        entries = [one.entry(values=own, sensitive_values=one.marks) for one, own in pairs]
        return {"root_module": {"resources": entries}}

    def block(one: Resource) -> dict[str, Any]:
        expressions = {name: {"references": ["local.it"]} for name in one.edits}
        return {"address": f"{one.type}.{one.name}", "expressions": expressions}

    planned = [] if kind == "probe" else resources
    actions = ["delete", "create"] if kind == "evaluated" else []
    return {
        "format_version": "1.2",
        "planned_values": objects([one.stored for one in planned]),
        "resource_drift": [one.change(one.stored, one.real) for one in resources if one.edits and refreshes],
        "resource_changes": [one.change(prior(one), one.stored, *actions) for one in planned],
        "prior_state": {"values": objects(list(map(prior, resources)))},
        "configuration": {"root_module": {"resources": [block(own[0]) for own in by_block(resources)]}},
        "errored": False,
    }


def record(folder: Path, resources: Sequence[Resource], version: str, schema: str) -> tuple[Path, str]:
    """Gives the root module and its engine."""
    root = folder / "root"
    root.mkdir(parents=True)
    (root / "main.tf").write_text("locals {}\n")
    (root / "terraform.tfstate").write_text(json.dumps(state(resources), indent=2))
    (folder / "version").write_text(version)
    (folder / "schema.json").write_text(schema)
    for kind in ("probe", "code", "normal", "evaluated"):
        (folder / f"{kind}.json").write_text(json.dumps(plan(kind, resources), separators=(",", ":")))
    return root, script(folder / "tofu", REPLAY)
