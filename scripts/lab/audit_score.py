"""Scores the matcher on the CloudTrail records of invictus-ir/aws_dataset (docs/audit-matching.md)."""

import argparse
import json
import subprocess
from collections import Counter
from pathlib import Path

from audit_labels import Call, Json, Label, Resource

ROOT = Path(__file__).resolve().parents[2]


def estate(labels: list[Label]) -> dict[tuple[str, str], Resource]:
    """Every object of the set at once, so that each is a distractor for the others."""
    resources: dict[tuple[str, str], Resource] = {}
    for label in labels:
        for resource in label.changed + label.tolerated + label.mentioned:
            resources.setdefault(resource.key, resource).attributes.update(resource.attributes)
    return resources


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the set's CloudTrail folder")
    parser.add_argument("--matcher", help="a built examples/audit_match; by default, cargo builds it")
    arguments = parser.parse_args()
    files = sorted(arguments.folder.glob("*.json"))
    records: list[Json] = [record for file in files for record in json.loads(file.read_text())["Records"]]
    if not records:
        parser.error(f"no records in {arguments.folder}")
    writes = [Call(record) for record in records if not record["readOnly"] and "errorCode" not in record]
    failed = [record for record in records if not record["readOnly"] and "errorCode" in record]
    reads = [record for record in records if record["readOnly"]]
    labels = [call.label() for call in writes]
    resources = {f"{one.type}.r{number}": one for number, one in enumerate(estate(labels).values())}

    asked = {
        "resources": {address: one.attributes for address, one in resources.items()},
        "records": [call.record for call in writes] + failed + reads,
    }
    cargo = [
        "cargo",
        "run",
        "--quiet",
        "--manifest-path",
        str(ROOT / "Cargo.toml"),
        "--example",
        "audit_match",
    ]
    command = [arguments.matcher] if arguments.matcher else cargo
    run = subprocess.run(command, input=json.dumps(asked), stdout=subprocess.PIPE, text=True, check=True)
    answers = [json.loads(line) for line in run.stdout.splitlines()]

    right: Counter[str] = Counter()
    total: Counter[str] = Counter()
    faults: Counter[str] = Counter()

    def count(measure: str, holds: bool, fault: str | None) -> None:
        total[measure] += 1
        right[measure] += holds
        if fault:
            faults[fault] += 1

    for call, label, answer in zip(writes, labels, answers, strict=False):
        named = [resources[address] for address in (answer["named"] if answer else [])]
        changed = {one.key for one in label.changed}
        allowed = changed | {one.key for one in label.tolerated}
        deleted = changed if call.name.startswith(("Delete", "Deregister")) else set()
        deleted = deleted if len(deleted) == 1 else set()
        wrong = {
            one.type
            for one in named
            if one.key not in allowed and not (one.parent and one.parent.key in deleted)
        }
        count("wrong object blamed", bool(wrong), f"{call.name} blames {sorted(wrong)}" if wrong else None)
        if not changed:
            continue
        missed = sorted({of_type for of_type, _ in changed - {one.key for one in named}})
        count("every changed object found", not missed, f"{call.name} misses {missed}" if missed else None)
        for measure, expected in zip(("who", "how"), call.caller(), strict=True):
            given = answer["by"][measure] if answer else None
            fault = f"{measure} is {given}, not {expected}" if given != expected else None
            count(f"right {measure}", given == expected, fault)
    for position, answer in enumerate(answers[len(writes) :]):
        count("failed calls blamed" if position < len(failed) else "reads blamed", answer is not None, None)

    print(f"{len(records)} records, {len(resources)} resources")
    for measure, of in total.items():
        print(f"{measure}: {right[measure]} of {of}")
    for fault, times in faults.most_common():
        print(f"  {times} times: {fault}")


if __name__ == "__main__":
    main()
