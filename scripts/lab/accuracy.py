"""Plays the labelled estates with real engines, and scores driftd beside the two usual ways of finding drift.

Prints each case that driftd gets wrong, then Markdown tables: counts of resources, and the share of the
findings that adopt and revert each resolve. Exits 1 if it raises a false alarm, misses or loses drift, has
fewer than 95% of the severities right, or resolves fewer than 80% of the findings by either answer.
With --never-blind, it holds direct reads against the engine instead. DRIFTD names a program that is already built.
"""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import accuracy_servers
import casebook
from accuracy_answers import Answered, answer_all, print_shares, print_unresolved, resolved_share
from accuracy_replay import REFERENCES, Tally, Twins, print_tallies
from accuracy_score import (
    DRIFT_KINDS,
    SEVERITIES,
    Alarm,
    Alarms,
    Check,
    Labels,
    Score,
    read_casebook,
    read_cases,
    score_stage,
)
from harness import ENGINES, ESTATES, Lab, build_driftd, open_lab

SERVERS = {
    "casebook": Lab.mock_aws,
    "aws": Lab.mock_aws,
    "kubernetes": accuracy_servers.kubernetes,
    "helm": accuracy_servers.kubernetes,
    "vault": accuracy_servers.vault,
    "postgresql": accuracy_servers.postgresql,
}
WITHOUT_PACKS = ["vault", "postgresql"]
RIGHT_SEVERITIES = 0.95
RESOLVED = 0.8
CHANGES_NOTHING = {"noop", "read", "move", "import"}
# Creating AWS resources is mostly waiting. PostgreSQL, though, refuses concurrent grants.
PARALLELISM = {"aws": 60, "postgresql": 1}


@dataclass(frozen=True)
class Run:
    engine: str
    estate: str
    driftd: str
    packs_off: bool
    answers: bool
    keep: Path | None


def labels_of(estate: str) -> Labels:
    if estate == "casebook":
        return read_casebook(ESTATES / "casebook" / "expected.json")
    return read_cases(ESTATES / "accuracy" / estate / "cases.tsv")


def play(lab: Lab, estate: str, edit: Callable[..., object]) -> Iterator[str]:
    """Stops wherever the estate calls for a scan, and names the stage. `edit` runs the hand edits' command."""
    if estate == "casebook":
        yield from casebook.play(lab, edit)
        return
    (script,) = (ESTATES / "accuracy" / estate).glob("act.*")
    act = [sys.executable if script.suffix == ".py" else "bash", str(script)]
    deploy = [lab.engine, "apply", "-auto-approve", f"-parallelism={PARALLELISM.get(estate, 10)}"]

    print(f"{lab.engine}: deploying {estate}", file=sys.stderr)
    lab.copy(f"accuracy/{estate}/root")
    lab.run(*act, "prepare")
    lab.run(lab.engine, "init")
    lab.run(*deploy)
    if unknown := labels_of(estate).keys() - set(lab.run(lab.engine, "state", "list").splitlines()):
        sys.exit(f"{estate} has labels for resources that it lacks: {', '.join(sorted(unknown))}")
    yield "untouched"

    print(f"{lab.engine}: a normal deploy, and everyday use", file=sys.stderr)
    (lab.root / "terraform.tfvars").write_text("release = 2\n")
    lab.run(*deploy)
    lab.run(*act, "use")
    yield "used"

    print(f"{lab.engine}: editing by hand", file=sys.stderr)
    edit(*act, "edit")
    yield "edited"


def plan_alarms(entries: Iterable[Any]) -> Alarms:
    return {
        entry["address"]: Alarm()
        for entry in entries
        if entry["change"]["actions"] not in (["no-op"], ["read"])
    }


def normal_plan_alarms(lab: Lab) -> Alarms:
    """A resource on which the plan fails counts as an alarm, since the plan names it."""
    alarms = {}
    for line in lab.run(lab.engine, "plan", "-lock=false", "-json", exits=(0, 1)).splitlines():
        message = json.loads(line)
        if message["type"] == "planned_change" and message["change"]["action"] not in CHANGES_NOTHING:
            alarms[message["change"]["resource"]["addr"]] = Alarm()
        elif message["type"] == "diagnostic" and message["diagnostic"]["severity"] == "error":
            if "address" not in message["diagnostic"]:
                sys.exit(f"the plan failed: {message['@message']}")
            alarms[message["diagnostic"]["address"]] = Alarm()
    return alarms


def describe(finding: Any) -> str:
    lines = [f"; {finding['kind']}, rule {finding.get('rule')}, reason {finding.get('reason')}"]
    for change in finding["changes"][:4]:
        state, real = (json.dumps(change.get(side))[:100] for side in ("state", "real"))
        lines.append(f"{change['path']}: {state} -> {real}")
    return "\n      ".join(lines)


def driftd_alarms(stack: Any) -> Alarms:
    """A resource with several findings has the worst severity among them."""
    drift = [finding for finding in stack["findings"] if finding["kind"] in DRIFT_KINDS]
    exposing = {finding["address"] for finding in drift if finding.get("exposes")}
    return {
        finding["address"]: Alarm(finding["severity"], finding["address"] in exposing, describe(finding))
        for finding in sorted(drift, key=lambda finding: SEVERITIES.index(finding["severity"]))
    }


def scan(lab: Lab, run: Run, stage: str) -> Any:
    command = [run.driftd, "scan", ".", "--format", "json", "--data-dir", str(lab.folder / "data")]
    if run.packs_off:
        config = lab.folder / "driftd.toml"
        config.write_text(f'disabled_packs = ["{run.estate}"]\n')
        command += ["--config", str(config)]
    report = lab.run(*command, exits=(0, 2))
    if run.keep:
        packs = "-packs-off" if run.packs_off else ""
        (run.keep / f"{run.engine}-{run.estate}{packs}-{stage}.json").write_text(report)
    (stack,) = json.loads(report)["stacks"]
    return stack


def score_methods(run: Run) -> tuple[dict[str, Score], list[Answered]]:
    labels = labels_of(run.estate)
    scores: dict[str, Score] = defaultdict(Score)
    with open_lab(run.engine, SERVERS[run.estate]) as lab:
        for stage in play(lab, run.estate, lab.run):
            stack = scan(lab, run, stage)
            methods = {
                "Trust `resource_drift`": plan_alarms(lab.plan("-refresh-only").get("resource_drift", [])),
                "Trust a normal plan": normal_plan_alarms(lab),
                "driftd": driftd_alarms(stack),
            }
            for method, alarms in methods.items():
                scores[method].add(score_stage(stage, labels, alarms))
        answered = answer_all(lab, run.driftd, lab.folder / "data", stack) if run.answers else []
    if run.keep and answered:
        kept = json.dumps([asdict(finding) for finding in answered], indent=1)
        (run.keep / f"{run.engine}-{run.estate}-answers.json").write_text(kept)
    return scores, answered


def print_mistakes(run: Run, score: Score) -> None:
    for mistake in score.mistakes:
        print(f"- {run.engine}, {run.estate}. {mistake.check.value}: {mistake.address}")
        print(f"    expected: {mistake.expected}\n    got: {mistake.got or 'no drift'}", flush=True)


def print_table(rows: dict[tuple[str, str, str], Score]) -> None:
    def cell(score: Score, check: Check) -> str:
        if check not in score.chances:
            return "-"
        chances = score.chances[check]
        return str(score.wrong(check)) if chances is None else f"{score.wrong(check)} of {chances}"

    print(f"\n| Engine | Estate | Method | {' | '.join(check.value for check in Check)} |")
    print("|---|---|---|" + "--:|" * len(Check))
    for names, score in rows.items():
        print(f"| {' | '.join([*names, *(cell(score, check) for check in Check)])} |")


def passes(score: Score, packs_off: bool) -> bool:
    if packs_off:
        unprovoked = [mistake for mistake in score.mistakes if mistake.check in (Check.UNTOUCHED, Check.USED)]
        return not any(mistake.got and mistake.got.severity == "high" for mistake in unprovoked)
    only_ratings = all(mistake.check in (Check.SEVERITY, Check.EXPOSES) for mistake in score.mistakes)
    rated = score.chances.get(Check.SEVERITY) or 0
    return only_ratings and rated - score.wrong(Check.SEVERITY) >= RIGHT_SEVERITIES * rated


def replay(engine: str, estate: str, driftd: str, arguments: argparse.Namespace, tally: Tally) -> None:
    try:
        with open_lab(engine, SERVERS[estate]) as lab:
            twins = Twins(lab, driftd, arguments.against, arguments.at_once, tally)
            for stage in play(lab, estate, twins.edit):
                twins.compare(f"the stage `{stage}`")
        tally.is_finished = True
    except SystemExit as stop:
        # An estate that fails says why in words. A signal gives a number, and ends them all.
        if not isinstance(stop.code, str):
            raise
        print(f"- {engine}, {estate}: {stop.code}", flush=True)


def prove_never_blind(driftd: str, arguments: argparse.Namespace) -> None:
    tallies = []
    try:
        for engine in arguments.engines:
            for estate in arguments.estates:
                tallies.append((engine, estate, tally := Tally()))
                replay(engine, estate, driftd, arguments, tally)
    finally:
        print_tallies(tallies)
    if failed := [f"{estate} with {engine}" for engine, estate, tally in tallies if not tally.passes]:
        sys.exit(f"direct reads are not proven on {', '.join(failed)}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/accuracy", description=__doc__)
    names = [*ENGINES, *SERVERS]
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(names)}; default: all")
    parser.add_argument(
        "--packs-off",
        action="store_true",
        help=f"disable each estate's rule pack, and fail only if everyday use raises something high; "
        f"for {' and '.join(WITHOUT_PACKS)}",
    )
    parser.add_argument("--no-answers", action="store_true", help="only scan: neither adopt nor revert")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep each stage's JSON report here, and each refusal"
    )
    replaying = parser.add_argument_group("direct reads")
    replaying.add_argument(
        "--never-blind",
        action="store_true",
        help="make the edits one at a time, and fail unless a daemon with direct reads and one without "
        "have the same findings after each",
    )
    replaying.add_argument(
        "--against",
        choices=list(REFERENCES),
        default="plain",
        help='the daemon without: plain has --no-fast-path (the default); relayed has direct_reads_for = "0s", '
        "and is far cheaper",
    )
    replaying.add_argument(
        "--at-once", type=int, default=1, metavar="N", help="make N edits between comparisons (default: 1)"
    )
    arguments = parser.parse_intermixed_args()
    if arguments.at_once < 1:
        parser.error("--at-once must be at least 1")
    if arguments.never_blind and (arguments.packs_off or arguments.keep):
        parser.error("--never-blind goes with neither --packs-off nor --keep")
    if not arguments.never_blind and (arguments.against, arguments.at_once) != ("plain", 1):
        parser.error("--against and --at-once need --never-blind")
    arguments.answers = not (arguments.no_answers or arguments.packs_off)
    estates = WITHOUT_PACKS if arguments.packs_off else list(SERVERS)
    if unknown := [name for name in arguments.names if name not in [*ENGINES, *estates]]:
        parser.error(f"{unknown[0]} is not one of {', '.join([*ENGINES, *estates])}")
    arguments.engines = [name for name in ENGINES if name in arguments.names] or ENGINES
    arguments.estates = [name for name in dict.fromkeys(arguments.names) if name in estates] or estates
    return arguments


def main() -> None:
    arguments = parse_arguments()
    driftd = build_driftd()
    if arguments.never_blind:
        prove_never_blind(driftd, arguments)
        return
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
    cases = {estate: len(labels_of(estate)) for estate in arguments.estates}

    rows: dict[tuple[str, str, str], Score] = {}
    shares: dict[tuple[str, str], list[Answered]] = {}
    failed = []
    for engine in arguments.engines:
        totals: dict[str, Score] = defaultdict(Score)
        findings: list[Answered] = []
        for estate, count in cases.items():
            run = Run(engine, estate, driftd, arguments.packs_off, arguments.answers, arguments.keep)
            scores, shares[engine, estate] = score_methods(run)
            findings += shares[engine, estate]
            print_mistakes(run, scores["driftd"])
            print_unresolved(engine, estate, shares[engine, estate])
            for method, score in scores.items():
                rows[engine, f"{estate}, {count} cases", method] = score
                totals[method].add(score)
        if len(cases) > 1:
            rows |= {
                (engine, f"all {sum(cases.values())}", method): score for method, score in totals.items()
            }
            shares[engine, "all"] = findings
        too_few_answers = arguments.answers and resolved_share(findings) < RESOLVED
        if too_few_answers or not passes(totals["driftd"], arguments.packs_off):
            failed.append(engine)

    print_table(rows)
    if arguments.answers:
        print_shares(shares)
    if failed:
        sys.exit(f"driftd falls short with {' and '.join(failed)}")


if __name__ == "__main__":
    main()
