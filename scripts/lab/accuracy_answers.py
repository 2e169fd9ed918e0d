"""How many of an estate's findings `adopt` and `revert` each resolve. See tests/estates/accuracy/README.md."""

import json
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from accuracy_score import DRIFT_KINDS
from harness import Lab

ADOPT = ["adopt"]
REVERT = ["revert", "--recreate", "--replace", "--overwrite-secrets", "--remove"]
SHORT_ID = 6
FAILED = re.compile(r"\s*\w+ (?P<address>.+?): failed: (?P<cause>.*)")


@dataclass(frozen=True)
class Answered:
    """One finding, and for each answer why it was not resolved. None means that it was."""

    address: str
    not_adopted: str | None
    not_reverted: str | None

    @property
    def is_resolved(self) -> bool:
        return not (self.not_adopted and self.not_reverted)


@dataclass
class Attempt:
    """One answer, given to as many findings as will take it, with a database of its own."""

    lab: Lab
    driftd: str
    answer: list[str]
    data: Path
    refusals: dict[str, str] = field(default_factory=dict)

    def give(self, ids: list[str]) -> None:
        """Leaves out the findings that a refusal names, and halves a batch whose refusal names none."""
        if not ids:
            return
        print(f"{self.lab.engine}: {self.answer[0]}, {len(ids)} at once", file=sys.stderr)
        done = self.lab.attempt(self.driftd, *self.answer, *ids, "--yes", "--data-dir", str(self.data))
        named = {id_: line for line in done.stderr.splitlines() for id_ in ids if id_[:SHORT_ID] in line}
        if done.returncode == 0:
            self.refusals |= named
        elif len(ids) == 1:
            self.refusals[ids[0]] = named.get(ids[0], done.stderr.strip())
        elif named:
            spared = failed_with_another(named)
            self.refusals |= {id_: line for id_, line in named.items() if id_ not in spared}
            self.give([id_ for id_ in ids if id_ not in named or id_ in spared])
        else:
            self.give(ids[: len(ids) // 2])
            self.give(ids[len(ids) // 2 :])

    def unresolved(self, drift: list[Any]) -> dict[str, str]:
        """What a command says of itself does not count: a new scan must find no drift on the resource."""
        self.give([finding["id"] for finding in drift])
        command = [self.driftd, "scan", ".", "--format", "json", "--data-dir", str(self.data)]
        (stack,) = json.loads(self.lab.run(*command, exits=(0, 2)))["stacks"]
        still = {finding["address"] for finding in drift_of(stack)}
        return {
            finding["id"]: self.refusals.get(finding["id"], "the next scan still finds drift")
            for finding in drift
            if finding["address"] in still
        }


def failed_with_another(lines: dict[str, str]) -> set[str]:
    """An apply stops at one resource, which its error names, and fails the findings that were still to come."""
    failed = {id_: match for id_, line in lines.items() if (match := FAILED.match(line))}
    others = {id_ for id_, match in failed.items() if f"{match['address']})" not in match["cause"]}
    return others if len(others) < len(failed) else set()


def drift_of(stack: Any) -> list[Any]:
    return [finding for finding in stack["findings"] if finding["kind"] in DRIFT_KINDS]


@contextmanager
def code_put_back(lab: Lab) -> Iterator[None]:
    def files() -> list[Path]:
        return [path for path in lab.root.rglob("*") if path.is_file() and ".terraform" not in path.parts]

    before = {path: path.read_bytes() for path in files()}
    yield
    for path in files():
        if path not in before:
            path.unlink()
    for path, content in before.items():
        if path.read_bytes() != content:
            path.write_bytes(content)


def answer_all(lab: Lab, driftd: str, data: Path, stack: Any) -> list[Answered]:
    """Adopting goes first, since it changes only the code, which can be put back."""
    drift = drift_of(stack)
    with code_put_back(lab):
        copy = Path(shutil.copytree(data, lab.folder / "data-adopt", symlinks=True))
        not_adopted = Attempt(lab, driftd, ADOPT, copy).unresolved(drift)
    not_reverted = Attempt(lab, driftd, REVERT, data).unresolved(drift)
    return [
        Answered(finding["address"], not_adopted.get(finding["id"]), not_reverted.get(finding["id"]))
        for finding in drift
    ]


def print_unresolved(engine: str, estate: str, findings: list[Answered]) -> None:
    for finding in findings:
        if not finding.is_resolved:
            print(f"- {engine}, {estate}. No answer: {finding.address}")
            print(f"    adopt: {finding.not_adopted}\n    revert: {finding.not_reverted}", flush=True)


def resolved_share(findings: list[Answered]) -> float:
    return sum(each.is_resolved for each in findings) / max(len(findings), 1)


def print_shares(rows: dict[tuple[str, str], list[Answered]]) -> None:
    print("\n| Engine | Estate | Findings | `adopt` resolves | `revert` resolves | Either |")
    print("|---|---|--:|--:|--:|--:|")
    for names, findings in rows.items():
        counts = [
            sum(not each.not_adopted for each in findings),
            sum(not each.not_reverted for each in findings),
            sum(each.is_resolved for each in findings),
        ]
        cells = [f"{count} ({count / max(len(findings), 1):.0%})" for count in counts]
        print(f"| {' | '.join([*names, str(len(findings)), *cells])} |")
