"""The right answers, and how far a method's answers are from them. See tests/estates/accuracy/README.md."""

import csv
import json
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

DRIFT_KINDS = {"out_of_band", "deleted", "conflict"}
SEVERITIES = ["low", "medium", "high"]
EXPOSES = {"yes": True, "no": False, "-": None}


class Verdict(Enum):
    QUIET = "quiet"
    CHANGED = "changed"
    DELETED = "deleted"
    UNREADABLE = "unreadable"


@dataclass(frozen=True)
class Label:
    verdict: Verdict
    why: str
    severities: tuple[str, ...] = ()
    exposes: bool | None = None

    @property
    def is_drift(self) -> bool:
        return self.verdict in (Verdict.CHANGED, Verdict.DELETED)

    def __str__(self) -> str:
        exposes = {True: ", exposes", False: ", exposes nothing", None: ""}[self.exposes]
        return f"{' or '.join(self.severities) or self.verdict.value}{exposes} ({self.why})"


@dataclass(frozen=True)
class Alarm:
    """What a method says of one resource. A plan gives no rating."""

    severity: str | None = None
    exposes: bool = False
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.severity or 'an alarm'}{', exposes' if self.exposes else ''}{self.detail}"


Labels = dict[str, Label]
Alarms = dict[str, Alarm]


class Check(Enum):
    """The values head the table's columns."""

    UNTOUCHED = "False alarms, untouched"
    USED = "False alarms, in use"
    EDITED = "False alarms, after the edits"
    FOUND = "Missed"
    SEVERITY = "Wrong severity"
    EXPOSES = "Wrong `exposes`"
    ABSORBED = "Dangerous findings lost after an apply"


@dataclass(frozen=True)
class Mistake:
    check: Check
    address: str
    expected: str
    got: Alarm | None


@dataclass
class Score:
    mistakes: list[Mistake] = field(default_factory=list)
    # None for a check that has no fixed number of chances: any resource can raise a false alarm.
    chances: dict[Check, int | None] = field(default_factory=dict)

    def wrong(self, check: Check) -> int:
        return sum(mistake.check == check for mistake in self.mistakes)

    def add(self, other: "Score") -> None:
        self.mistakes += other.mistakes
        for check, count in other.chances.items():
            self.chances[check] = None if count is None else count + (self.chances.get(check) or 0)

    def test(self, check: Check, right: bool, address: str, label: Label, got: Alarm | None) -> None:
        self.chances[check] = (self.chances.get(check) or 0) + 1
        if not right:
            self.mistakes.append(Mistake(check, address, str(label), got))

    def expect_silence(self, check: Check, alarms: Alarms) -> None:
        self.chances[check] = None
        self.mistakes += [Mistake(check, address, "quiet", alarm) for address, alarm in alarms.items()]


def read_cases(path: Path) -> Labels:
    labels: Labels = {}
    with path.open(newline="") as file:
        for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            severities = tuple(row["severity"].split("|")) if row["severity"] != "-" else ()
            label = Label(Verdict(row["verdict"]), row["why"], severities, EXPOSES[row["exposes"]])
            if (
                row["address"] in labels
                or label.is_drift != bool(severities)
                or {*severities} - {*SEVERITIES}
            ):
                raise ValueError(f"{path}: {row['address']} is listed twice, or its severity does not fit")
            labels[row["address"]] = label
    return labels


def read_casebook(path: Path) -> Labels:
    labels = {}
    for address, kinds in json.loads(path.read_text()).items():
        label = Label(Verdict.QUIET, " and ".join(kinds))
        for kind in DRIFT_KINDS & kinds.keys():
            severities = ("medium", "high") if kinds[kind] == "medium+" else (kinds[kind],)
            label = Label(Verdict.DELETED if kind == "deleted" else Verdict.CHANGED, kind, severities)
        labels[address] = label
    return labels


def score_stage(stage: str, labels: Labels, alarms: Alarms) -> Score:
    score = Score()
    if stage == "edited":
        edited = {address for address, label in labels.items() if label.verdict != Verdict.QUIET}
        score.expect_silence(Check.EDITED, {key: alarm for key, alarm in alarms.items() if key not in edited})
        for address, label in labels.items():
            if label.is_drift:
                score_drift(score, address, label, alarms.get(address))
    elif stage == "absorbed":
        for address, label in labels.items():
            if label.severities == ("high",):
                score.test(Check.ABSORBED, address in alarms, address, label, None)
    else:
        score.expect_silence({"untouched": Check.UNTOUCHED, "used": Check.USED}[stage], alarms)
    return score


def score_drift(score: Score, address: str, label: Label, alarm: Alarm | None) -> None:
    score.test(Check.FOUND, alarm is not None, address, label, alarm)
    if alarm is None or alarm.severity is None:
        return
    score.test(Check.SEVERITY, alarm.severity in label.severities, address, label, alarm)
    if label.exposes is not None:
        score.test(Check.EXPOSES, alarm.exposes == label.exposes, address, label, alarm)
