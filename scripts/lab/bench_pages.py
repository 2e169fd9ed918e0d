"""How long the pages and the API take with 500 stacks and 50,000 open findings.

The rows are made up and written straight into SQLite, so no engine runs.
"""

import hashlib
import http.client
import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from typing import Any

from harness import free_port

STACKS, FINDINGS_EACH, SUBGRAPHS_EACH, RESOURCES_EACH = 500, 100, 10, 200
LARGE_SUBGRAPHS, LARGE_RESOURCES = 1_000, 5_000
REQUESTS_PER_RUN = 7
TARGET_MS = 100
TOKEN = "a-token-for-the-benchmark"
DAY_MS = 86_400_000

SSH = {"from_port": 22, "to_port": 22, "protocol": "tcp", "cidr_blocks": ["0.0.0.0/0"]}
# Type, kind, severity, path, and the values in the code, the state and the cloud.
DIFFERENCES: list[tuple[str, str, str | None, str, Any, Any, Any]] = [
    ("aws_security_group", "out_of_band", "high", "ingress", None, None, SSH),
    ("aws_sqs_queue", "out_of_band", "medium", "visibility_timeout_seconds", 30, 30, 120),
    ("aws_s3_bucket", "out_of_band", "low", "tags.Owner", "platform", "platform", "data"),
    ("aws_lambda_function", "code_change", None, "timeout", 30, 10, 10),
    ("aws_db_instance", "out_of_band", "high", "deletion_protection", True, True, False),
    ("aws_lb_target_group", "out_of_band", "medium", "deregistration_delay", 300, 300, 30),
    ("aws_iam_role", "out_of_band", "low", "description", "Runs the service", "Runs the service", "temp"),
]
PARTS = ["api", "worker", "events", "cache", "assets", "admin", "billing", "search", "exports", "gateway"]


def insert(database: sqlite3.Connection, table: str, **row: object) -> None:
    marks = ", ".join("?" * len(row))
    database.execute(f"INSERT OR IGNORE INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()])


def add_stack(database: sqlite3.Connection, stack: str, subgraphs: int, resources: int, drift: int) -> None:
    chance = random.Random(stack)
    now = int(time.time() * 1000)
    checked = now - chance.randrange(30_000, 600_000)
    status = "drifted" if drift else "clean"
    insert(database, "stacks", name=stack, status=status, scanned_at=checked)
    names = [f"module.{PARTS[at % len(PARTS)]}{at // len(PARTS) or ''}" for at in range(subgraphs)]
    for name in names:
        times = {"attempted_at": checked, "checked_at": checked}
        size = resources // subgraphs
        insert(database, "subgraphs", stack=stack, name=name, resources=size, status=status, **times)
    addresses: list[str] = []
    for number in range(resources):
        difference, subgraph = chance.choice(DIFFERENCES), names[number % subgraphs]
        address = f"{subgraph}.{difference[0]}.main{number // subgraphs or ''}"
        place = {"stack": stack, "address": address, "subgraph": subgraph}
        insert(database, "resources", **place, resource=address, digest="")
        if addresses:
            needed = addresses[
                number - subgraphs if number >= subgraphs else chance.randrange(min(number, 12))
            ]
            insert(database, "dependencies", stack=stack, resource=address, depends_on=needed)
        addresses.append(address)
        if number * drift // resources != (number + 1) * drift // resources:
            add_finding(database, place, difference, now - chance.randrange(12 * DAY_MS))


def add_finding(database: sqlite3.Connection, place: dict[str, str], difference: Any, seen: int) -> None:
    _, kind, severity, path, code, state, real = difference
    key = hashlib.sha256(repr(place).encode()).hexdigest()[:12]
    at = datetime.fromtimestamp(seen / 1000, UTC).isoformat()
    change = {"path": path, "element": real is SSH, "code": code, "state": state, "real": real}
    finding = {"id": key, **place, "kind": kind, "severity": severity, "absorbed": False, "changes": [change]}
    finding |= {"action": {"status": "none"}, "first_seen": at, "last_seen": at}
    grounds = {"state_address": place["address"], "state_moved": False, "evidence": []}
    row = {"id": key, **place, "kind": kind, "severity": severity or "", "first_seen": seen, "closed_at": 0}
    texts = {"closed_because": "", "finding": json.dumps(finding), "evidence": json.dumps(grounds)}
    insert(database, "findings", **row, **texts)
    if severity:
        entry = {"at": seen, "actor": "driftd", "kind": "drift_opened", "subject": key}
        insert(database, "transactions", stack=place["stack"], **entry, detail=json.dumps(finding))


def empty_database(driftd: str, folder: Path) -> sqlite3.Connection:
    subprocess.run([driftd, "findings", "--data-dir", folder], env={}, stdout=subprocess.DEVNULL, check=True)
    return sqlite3.connect(folder / "driftd.db")


@contextmanager
def serving(driftd: str, folder: Path, stacks: list[str]) -> Iterator[int]:
    """Gives the port of a daemon whose scans are half a day away."""
    port, hour = free_port(), (datetime.now(UTC).hour + 12) % 24
    config = [f'[[stack]]\nname = "{name}"\npath = "."\nschedule = "0 {hour} * * *"' for name in stacks]
    config += [f'[server]\nlisten = "127.0.0.1:{port}"']
    config += [f'[[token]]\nname = "oncall"\nsecret = "{TOKEN}"\nrole = "operate"']
    (folder / "driftd.toml").write_text("\n".join(config))
    command = [driftd, "run", "--config", str(folder / "driftd.toml"), "--data-dir", str(folder)]
    with subprocess.Popen(command, env={"DRIFTD_LOG": "error"}) as daemon:
        try:
            while not is_ready(port):
                if daemon.poll() is not None:
                    sys.exit("the daemon did not start")
                time.sleep(0.1)
            yield port
        finally:
            daemon.terminate()


def is_ready(port: int) -> bool:
    try:
        return bool(fetch(port, "/api/v1/holds"))
    except ConnectionError:
        return False


def fetch(port: int, path: str) -> bytes:
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path, headers={"Authorization": f"Bearer {TOKEN}"})
        answer = connection.getresponse()
        body = answer.read()
    if answer.status != 200:
        sys.exit(f"{path} answered {answer.status}: {body[-500:]!r}")
    return body


def milliseconds(port: int, path: str) -> float:
    started = time.perf_counter()
    fetch(port, path)
    return (time.perf_counter() - started) * 1000


def measure(driftd: str, runs: int) -> None:
    stacks = [f"stack-{number:03}" for number in range(STACKS)]
    with tempfile.TemporaryDirectory(prefix="driftd-lab-") as name:
        print("writing the rows", file=sys.stderr)
        with closing(empty_database(driftd, Path(name))) as database, database:
            add_stack(database, stacks[0], LARGE_SUBGRAPHS, LARGE_RESOURCES, FINDINGS_EACH)
            for stack in stacks[1:]:
                add_stack(database, stack, SUBGRAPHS_EACH, RESOURCES_EACH, FINDINGS_EACH)
        with serving(driftd, Path(name), stacks) as port:
            listed = json.loads(fetch(port, "/api/v1/findings?q=stack-49&severity=low"))
            total = json.loads(fetch(port, "/api/v1/findings"))["total"]
            if total != STACKS * FINDINGS_EACH:
                sys.exit(f"the API lists {total} findings")
            print("| Request | Median | Slowest |\n| --- | --- | --- |")
            for title, path in [
                ("Overview", "/"),
                ("Findings", "/findings"),
                ("Findings, a page near the end", f"/findings?after={listed['next']}"),
                ("Findings, a search that matches nothing", "/findings?q=no-such-address"),
                (
                    f"A stack of {LARGE_RESOURCES:,} resources, {LARGE_SUBGRAPHS:,} subgraphs",
                    "/stacks/stack-000",
                ),
                ("Activity", "/activity"),
                ("`GET /api/v1/findings`", "/api/v1/findings"),
                ("`GET /api/v1/stacks`", "/api/v1/stacks"),
            ]:
                times = [milliseconds(port, path) for _ in range(runs * REQUESTS_PER_RUN)]
                miss = "" if median(times) < TARGET_MS else f", **over {TARGET_MS}**"
                print(f"| {title} | {median(times):.0f} ms{miss} | {max(times):.0f} ms |", flush=True)
