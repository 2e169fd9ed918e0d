"""Plays the casebook with real engines, and scores driftd beside the two usual ways of finding drift.

Prints a Markdown table of counts of resources. Exits 1 unless driftd's are all zero.
"""

import json
import sys
from collections.abc import Iterable
from typing import Any

import casebook
from harness import ESTATES, Lab, build_driftd, open_lab

DRIFT_KINDS = {"out_of_band", "deleted", "conflict"}
EXPECTED = json.loads((ESTATES / "casebook" / "expected.json").read_text())
REAL = {address for address, kinds in EXPECTED.items() if DRIFT_KINDS & kinds.keys()}
DANGEROUS = {address for address in REAL if "high" in EXPECTED[address].values()}

Alarms = dict[casebook.Stage, set[str]]


def changed(entries: Iterable[Any]) -> set[str]:
    return {entry["address"] for entry in entries if entry["change"]["actions"] not in (["no-op"], ["read"])}


def alarms_now(lab: Lab, driftd: str) -> dict[str, set[str]]:
    scan = [driftd, "scan", ".", "--format", "json", "--data-dir", str(lab.folder / "data")]
    (stack,) = json.loads(lab.run(*scan, exits=(0, 2)))["stacks"]
    return {
        "Trust `resource_drift`": changed(lab.plan("-refresh-only").get("resource_drift", [])),
        "Trust a normal plan": changed(lab.plan().get("resource_changes", [])),
        "driftd": {finding["address"] for finding in stack["findings"] if finding["kind"] in DRIFT_KINDS},
    }


def mistakes(alarms: Alarms) -> list[set[str]]:
    return [
        alarms["untouched"],
        alarms["edited"] - REAL,
        REAL - alarms["edited"],
        DANGEROUS - alarms["absorbed"],
    ]


def main() -> None:
    engines = casebook.chosen_engines("scripts/accuracy", __doc__)
    driftd = build_driftd()
    rows: dict[tuple[str, str], Alarms] = {}
    for engine in engines:
        with open_lab(engine) as lab:
            for stage in casebook.play(lab):
                for method, addresses in alarms_now(lab, driftd).items():
                    rows.setdefault((engine, method), {})[stage] = addresses

    print(
        "| Engine | Method | False alarms, untouched | False alarms, after the edits "
        f"| Missed, of {len(REAL)} | Dangerous findings lost after an apply, of {len(DANGEROUS)} |"
    )
    print("|---|---|--:|--:|--:|--:|")
    for (engine, method), alarms in rows.items():
        print(f"| {engine} | {method} | {' | '.join(str(len(wrong)) for wrong in mistakes(alarms))} |")

    wrong = {address for engine in engines for group in mistakes(rows[engine, "driftd"]) for address in group}
    if wrong:
        sys.exit(f"driftd was wrong about {', '.join(sorted(wrong))}")


if __name__ == "__main__":
    main()
