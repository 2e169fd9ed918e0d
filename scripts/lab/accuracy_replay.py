"""Holds a daemon with direct reads against one without, after each edit. See tests/estates/accuracy/README.md."""

import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import unified_diff
from itertools import batched
from statistics import median
from typing import Any

from accuracy_steps import one_at_a_time
from harness import Lab
from measuring import (
    NEVER,
    NO_DIRECT_READS,
    AskedDaemon,
    print_table,
    progress,
    resources_in,
    stack,
)

STACK = "estate"
# The configuration and the flags of the daemon that the other is held against.
REFERENCES = {"plain": ("", ["--no-fast-path"]), "relayed": (NO_DIRECT_READS, [])}


@dataclass
class Tally:
    edits: int = 0
    compared: int = 0
    changed: int = 0
    """Comparisons in which the findings were not those of the one before."""
    moved: int = 0
    """Those in which the cloud moved between the two daemons' scans."""
    shares: list[float] = field(default_factory=list)
    """Of the resources, those that were read directly in the last scan before each edit."""
    differences: int = 0
    is_finished: bool = False

    @property
    def passes(self) -> bool:
        return (
            self.is_finished and not self.differences and self.changed > 0 and min(self.shares, default=0) > 0
        )


def verdicts(report: Any) -> list[str]:
    """All that a report says of the estate, less its times, as lines."""
    findings = [
        {name: value for name, value in finding.items() if not name.endswith("_seen")}
        for finding in report["findings"]
    ]
    said = {name: report.get(name) for name in ("status", "subgraphs", "unmanaged", "unchecked")}
    return json.dumps(said | {"findings": findings}, indent=1, sort_keys=True).splitlines()


class Twins:
    """Two daemons on one root and one cloud, each with its own database. The first comparison starts them."""

    def __init__(self, lab: Lab, driftd: str, reference: str, at_once: int, tally: Tally) -> None:
        self.lab, self.driftd, self.reference, self.at_once, self.tally = (
            lab,
            driftd,
            reference,
            at_once,
            tally,
        )
        self.daemons: list[AskedDaemon] = []
        self.latest: list[str] = []
        self.share = 0.0

    def start(self) -> None:
        # No estate has an audit log to ask.
        config = (
            f'[audit]\nenabled = false\n{stack(STACK, self.lab.root, self.lab.engine)}schedule = "{NEVER}"\n'
        )
        more, flags = REFERENCES[self.reference]
        self.daemons = [
            AskedDaemon(self.lab, self.driftd, "without", config + more, *flags),
            AskedDaemon(self.lab, self.driftd, "direct", config),
        ]

    def compare(self, after: str) -> None:
        if not self.daemons:
            self.start()
        else:
            for daemon in self.daemons:
                daemon.scan(STACK)
        without, direct = self.daemons
        report = direct.report(STACK)
        seen, expected = verdicts(report), verdicts(without.report(STACK))
        if seen != expected:
            # A controller may have been at work between the two scans. Only the reference gets another look,
            # so that direct reads cannot pass by seeing something a scan late.
            without.scan(STACK)
            expected = verdicts(without.report(STACK))
            self.tally.moved += seen == expected
        if any(scan.read_directly for scan in without.scanned):
            sys.exit("the daemon without direct reads made some")

        self.tally.compared += 1
        self.tally.changed += bool(self.latest) and expected != self.latest
        read, resources = report.get("read_directly", 0), resources_in(report)
        self.latest, self.share = expected, read / resources
        progress(f"  {after[:100]}: {len(report['findings'])} findings, {read} of {resources} read directly")
        if seen != expected:
            self.tally.differences += 1
            lines = unified_diff(expected, seen, "without direct reads", "with them", n=8, lineterm="")
            print(f"- {self.lab.engine}, after {after}:", *lines, sep="\n    ", flush=True)

    def edit(self, *command: str) -> None:
        """Runs the command that makes the hand edits, and compares after each."""
        self.bring_into_play()
        for edits in batched(one_at_a_time(self.lab, *command), self.at_once):
            self.tally.edits += len(edits)
            self.tally.shares += [self.share] * len(edits)
            self.compare(", ".join(edits))
            self.bring_into_play()
        self.compare("no edit")

    def bring_into_play(self) -> None:
        """A scan that read nothing directly, as after a deploy, does not show that the next one can."""
        if self.share == 0:
            self.compare("no edit")


def print_tallies(tallies: Iterable[tuple[str, str, Tally]]) -> None:
    def row(engine: str, estate: str, tally: Tally) -> list[str]:
        shares = tally.shares or [0]
        counts = [tally.edits, sum(share > 0 for share in tally.shares)]
        outcomes = [tally.compared, tally.changed, tally.moved, tally.differences]
        read = f"{median(shares):.0%}, at least {min(shares):.0%}"
        return [
            engine,
            estate + ("" if tally.is_finished else " (**not finished**)"),
            *map(str, [*counts, read, *outcomes]),
        ]

    head = [
        "Engine",
        "Estate",
        "Edits",
        "With direct reads in play",
        "Resources read directly before an edit",
    ]
    head += ["Comparisons", "With new findings", "Cloud moved meanwhile", "Differences"]
    print()
    print_table(head, (row(*tally) for tally in tallies))
