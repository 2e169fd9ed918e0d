"""The worst day: huge sets, secrets and documents, and 20,000 resources that have all drifted."""

import base64
import json
import random
import shutil
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection
from typing import Any

from harness import PROJECT, Lab, free_port, open_lab
from light import Light, stored_object
from measuring import (
    NEVER,
    Cost,
    Daemon,
    cpu_seconds,
    megabytes,
    middle,
    print_table,
    progress,
    stack,
    target,
    timed,
    web_server,
)
from recording import Resource, record

MANY, RESOURCES, MEGABYTE = 10_000, 20_000, 1_000_000
TOKEN = "benchmark-token-0123456789"
SETTINGS = "[fast_path]\nenabled = false\n[audit]\nenabled = false\n[additions]\nenabled = false\n"
THING = {
    "id": {"type": "string", "computed": True},
    "members": {"type": ["set", "string"], "optional": True},
    "steps": {"type": ["list", "string"], "optional": True},
    "settings": {"type": ["map", "string"], "optional": True},
    "body": {"type": "string", "optional": True},
    "material": {"type": "string", "optional": True, "sensitive": True},
}


@dataclass
class Shape:
    work: str
    resources: list[Resource]
    changes: int
    """How many the findings must have."""
    most_seconds: float | None = None
    most_megabytes: float | None = None
    secret: str | None = None


def thing(attribute: str, stored: Any, real: Any) -> list[Resource]:
    values = dict.fromkeys(THING) | {"id": "it", attribute: stored}
    return [Resource("acme_thing", "it", values, {attribute: real}, ["material"])]


def group(stored: range, real: range) -> list[Resource]:
    def rule(number: int) -> dict[str, Any]:
        unset = {"ipv6_cidr_blocks": [], "prefix_list_ids": [], "security_groups": [], "self": False}
        ports = {"from_port": 443, "to_port": 443, "protocol": "tcp", "description": ""}
        return {"cidr_blocks": [f"10.{number // 256}.{number % 256}.0/24"], **ports, **unset}

    values = {"id": "sg-0a1b", "name": "web", "ingress": list(map(rule, stored))}
    return [Resource("aws_security_group", "it", values, {"ingress": list(map(rule, real))})]


def names(numbers: range) -> list[str]:
    return [f"member-{number}" for number in numbers]


def noise(seed: int, length: int) -> str:
    return base64.b64encode(random.Random(seed).randbytes(length))[:length].decode()


def private_key(seed: int) -> str:
    body = noise(seed, 3136)
    lines = "\n".join(body[at : at + 64] for at in range(0, len(body), 64))
    return f"-----BEGIN RSA PRIVATE KEY-----\nMIIJKQIBAAKCAgEA{lines}\n-----END RSA PRIVATE KEY-----\n"


def policy(statements: int) -> str:
    allow = {"Effect": "Allow", "Action": ["s3:GetObject"]}
    each = [allow | {"Resource": f"arn:aws:s3:::bucket-{number}/*"} for number in range(statements)]
    return json.dumps({"Version": "2012-10-17", "Statement": each})


def shapes() -> Iterator[Shape]:
    for added in (500, 1_000, 4_000, MANY):
        most = 2 if added == MANY else None
        members = thing("members", names(range(1)), names(range(added + 1)))
        yield Shape(f"{added:,} texts added to a set", members, added, most)
    yield Shape("10,000 rules added to a security group", group(range(1), range(MANY + 1)), MANY, 2)
    yield Shape("10,000 rules removed from it", group(range(MANY + 1), range(1)), MANY)
    yield Shape("5,000 of its rules changed", group(range(MANY // 2), range(MANY // 2, MANY)), MANY)
    yield Shape("10,000 texts added to a list", thing("steps", ["member-0"], names(range(MANY + 1))), MANY)
    old, new = (dict.fromkeys(names(range(MANY)), value) for value in ("on", "off"))
    yield Shape("10,000 keys of a map changed", thing("settings", old, new), MANY)
    yield Shape("5,000 statements added to a policy", thing("body", policy(1), policy(5_001)), 5_000)

    secret = noise(1, MEGABYTE)
    secrets = thing("material", noise(0, MEGABYTE), secret)
    yield Shape("One 1 MB secret changed", secrets, 1, most_megabytes=100, secret=secret[500:540])
    keys = [
        Resource("acme_thing", "key", {"id": f"key-{n}", "material": private_key(n)}, {}, ["material"], n)
        for n in range(1_000)
    ]
    keys += thing("body", "none", f"copied: {private_key(7)}")
    yield Shape("1,000 RSA keys, one copied", keys, 1, most_megabytes=200, secret=noise(7, 3136)[:40])

    panels = [
        {"id": n, "title": f"Panel {n}", "query": f"rate(calls_{n})", "width": 6} for n in range(64_000)
    ]
    document = json.dumps({"name": "board", "panels": panels})
    edited = document.replace('"Panel 777"', '"Edited"')
    yield Shape("One field of 5 MB of JSON changed", thing("body", document, edited), 1, 3, 150)
    text = "".join(f"- title: Panel {n}\n  query: rate(calls_{n})\n  width: 6\n" for n in range(86_000))
    yield Shape("One line of 5 MB of YAML changed", thing("body", text, text.replace("l 777\n", "l\n")), 1)


class Bench:
    def __init__(self, lab: Lab, driftd: str, cloud: str) -> None:
        self.lab, self.driftd = lab, driftd
        lab.env |= {"TF_VAR_cloud": cloud, "AWS_ENDPOINT_URL": cloud}
        self.light = Light(lab)
        self.version = (self.light.recorded / "version").read_text()
        schema = json.loads((PROJECT / "tests/recorded/tofu/schema.json").read_text())
        providers = schema["provider_schemas"]
        providers |= json.loads((self.light.recorded / "schema.json").read_text())["provider_schemas"]
        providers["acme"] = {"resource_schemas": {"acme_thing": {"block": {"attributes": THING}}}}
        self.schema = json.dumps(schema)
        self.folder = lab.folder / "shape"
        channel = f'name = "hook"\nkind = "webhook"\nwebhook_url = "{cloud}"\nsecret = "{TOKEN}"\n'
        self.settings = f"{SETTINGS}[[channel]]\n{channel}"

    def configure(self, resources: list[Resource]) -> str:
        shutil.rmtree(self.folder, ignore_errors=True)
        root, engine = record(self.folder, resources, self.version, self.schema)
        return f'{self.settings}{stack("it", root, engine)}schedule = "{NEVER}"\nsettle_time = "0s"\n'

    def scans(self, shape: Shape, runs: int) -> list[str]:
        config = self.lab.folder / "shape.toml"
        config.write_text(self.configure(shape.resources))
        place = ["--config", str(config), "--data-dir", str(self.folder / "data")]
        first, *later = (timed(self.lab, self.driftd, "scan", *place, exits=2) for _ in range(1 + runs))
        report = self.lab.run(self.driftd, "findings", "--format", "json", *place, exits=(0, 2))
        changes = sum(len(finding["changes"]) for finding in json.loads(report)["findings"])
        if changes != shape.changes:
            sys.exit(f"{shape.work}: {changes} changes were found, and not {shape.changes}")
        stored = (file.read_bytes() for file in (self.folder / "data").rglob("*") if file.is_file())
        if shape.secret and any(shape.secret.encode() in text for text in [report.encode(), *stored]):
            sys.exit(f"{shape.work}: the secret was shown or stored")

        def cells(costs: list[Cost], most_seconds: float | None) -> list[str]:
            return [
                figure(middle(costs, "own_cpu"), most_seconds, "{:.2f} s"),
                figure(middle(costs, "own_megabytes"), shape.most_megabytes, "{:.0f} MB"),
            ]

        row = [shape.work, *cells([first], None), *cells(later, shape.most_seconds)]
        progress("  " + ", ".join(row))
        return row

    def mass_drift(self) -> list[list[str]]:
        deployed = json.dumps(self.light.state["resources"][0]["instances"][0]["attributes"])

        def drifted(number: int) -> Resource:
            text = deployed.replace("cell00000", f"object-{number}")
            stored, real = json.loads(text), json.loads(text.replace("platform", "somebody"))
            real["create_response"] = stored["create_response"]
            edits = {name: value for name, value in real.items() if value != stored[name]}
            return Resource("restapi_object", f"part{number // 100}", stored, edits, index=number % 100)

        port = free_port()
        config = self.configure([drifted(number) for number in range(RESOURCES)])
        config += f'[server]\nlisten = "127.0.0.1:{port}"\n[[hosted_state]]\nname = "other"\n'
        config += f'[[token]]\nname = "ci"\nsecret = "{TOKEN}"\nrole = "deploy"\n'
        daemon = Daemon(self.lab, self.driftd, "daemon", config)
        pid, visitor = daemon.process.pid, Visitor(port)
        daemon.wait_until("the server", visitor.finds_a_listener)
        rows = []
        for number, scan in enumerate(["First scan", "Later scan"], 1):
            began = 0.0 if number == 1 else cpu_seconds(pid)[0]
            if number > 1:
                visitor.request("POST", "/api/v1/stacks/it/scan", b"{}")
            waits = visitor.longest_waits(partial(settle, daemon, number))
            cpu, peak, after = cpu_seconds(pid)[0] - began, megabytes(pid, "VmHWM"), megabytes(pid, "VmRSS")
            report = json.loads((self.lab.folder / "daemon/reports/it/latest.json").read_text())
            if (found := len(report["stacks"][0]["findings"])) != RESOURCES:
                sys.exit(f"{found} of {RESOURCES} drifted resources were found")
            costs = [target(cpu, 15, "{:.1f} s"), target(peak, 600, "{:.0f} MB"), f"{after:.0f} MB"]
            rows.append([scan, *costs, *(target(wait, 1, "{:.2f} s") for wait in waits)])
            progress("  " + ", ".join(rows[-1]))
        return rows


def figure(value: float, most: float | None, form: str) -> str:
    return form.format(value) if most is None else target(value, most, form)


def settle(daemon: Daemon, scans: int) -> None:
    """Waits for a scan, and for the reports and alerts that follow it."""
    daemon.wait_for_scans(scans)
    used = -1.0
    while (now := cpu_seconds(daemon.process.pid)[0]) - used > 0.3:
        used = now
        time.sleep(3)


class Visitor:
    """A health check, a person and a deploy, who each come once a second."""

    def __init__(self, port: int) -> None:
        self.port = port

    def finds_a_listener(self) -> bool:
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0

    def request(self, method: str, path: str, body: bytes = b"") -> float:
        started, connection = time.monotonic(), HTTPConnection("127.0.0.1", self.port)
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        connection.request(method, path, body, headers)
        answer = connection.getresponse()
        text = answer.read()
        connection.close()
        if answer.status >= 300:
            sys.exit(f"{method} {path}: {answer.status} {text[:200]!r}")
        return time.monotonic() - started

    def longest_waits(self, work: Callable[[], None]) -> list[float]:
        lock = json.dumps({"ID": "benchmark", "Operation": "OperationTypeApply"}).encode()
        visits = [
            [("GET", "/healthz", b"")],
            [("GET", "/", b""), ("GET", "/findings", b"")],
            [("LOCK", "/state/other", lock), ("UNLOCK", "/state/other", lock)],
        ]
        ended = threading.Event()

        def keep_coming(requests: list[tuple[str, str, bytes]]) -> float:
            longest = 0.0
            while not ended.wait(1):
                longest = max(longest, *(self.request(*request) for request in requests))
            return longest

        with ThreadPoolExecutor() as pool:
            waits = pool.map(keep_coming, visits)
            try:
                work()
            finally:
                ended.set()
            return list(waits)


def measure(driftd: str, runs: int) -> None:
    with web_server(stored_object) as cloud, open_lab("tofu", lambda _: None) as lab:
        bench = Bench(lab, driftd, cloud)
        rows = [bench.scans(shape, runs) for shape in shapes()]
        print_table(["Work", "First scan: CPU", "Peak memory", "Later scan: CPU", "Peak memory"], rows)
        print()
        waits = ["Slowest health check", "Slowest page", "Slowest hosted lock"]
        head = [f"{RESOURCES:,} drifted resources", "CPU", "Peak memory", "Memory afterwards", *waits]
        print_table(head, bench.mass_drift())
