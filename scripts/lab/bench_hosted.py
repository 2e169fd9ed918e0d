"""Hosted state: applies side by side, one change among 2,850 resources, and whole states in and out."""

import json
import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from statistics import median
from urllib.parse import quote

from harness import Lab, free_port, open_lab
from light import CELL_SIZE, FIRST_CELL, Light, multiplied, stored_object
from measuring import Daemon, print_table, progress, target, web_server

TOKEN = "benchmark-token-0123456789"
SMALL, IMPORTED, LARGE = 150, 1053, 1500
QUERIES = 21
BACKEND = 'terraform {\n  backend "http" {}\n}\n'
SLOW = """variable "seconds" { default = 10 }
resource "terraform_data" "base" {}
resource "terraform_data" "team" {
  count = 3
  input = terraform_data.base.id
  provisioner "local-exec" { command = "sleep ${var.seconds}" }
}
"""


class Host:
    """A daemon on SQLite, with encryption at rest."""

    def __init__(self, lab: Lab, driftd: str, states: list[str]) -> None:
        self.lab, self.driftd, self.port = lab, driftd, free_port()
        config = f'[server]\nlisten = "127.0.0.1:{self.port}"\n'
        config += f'[[token]]\nname = "ci"\nsecret = "{TOKEN}"\nrole = "deploy"\n'
        config += "".join(
            f'[[hosted_state]]\nname = "{name}"\nencryption_key = "{TOKEN}"\n' for name in states
        )
        self.daemon = Daemon(lab, driftd, "host", config)
        self.daemon.wait_until("the server", self.is_listening)

    def is_listening(self) -> bool:
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0

    def request(self, method: str, path: str, body: bytes = b"") -> bytes:
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request(method, f"/state/{path}", body, {"Authorization": f"Bearer {TOKEN}"})
        answer = connection.getresponse()
        text = answer.read()
        connection.close()
        if answer.status != 200:
            raise RuntimeError(f"{method} {path}: {answer.status} {text[:200]!r}")
        return text

    def import_state(self, name: str) -> None:
        place = ["--config", str(self.daemon.config), "--data-dir", str(self.lab.folder / "host")]
        self.lab.run(self.driftd, "state", "import", name, str(self.lab.folder / "state.json"), *place)

    def serve_the_root(self, name: str) -> None:
        address = f"http://127.0.0.1:{self.port}/state/{name}"
        self.lab.env |= {"TF_HTTP_ADDRESS": address, "TF_HTTP_USERNAME": "ci", "TF_HTTP_PASSWORD": TOKEN}
        (self.lab.root / "backend.tf").write_text(BACKEND)
        (self.lab.root / "terraform.tfstate").unlink(missing_ok=True)
        self.lab.run(self.lab.engine, "init", "-reconfigure")


def seconds(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started


def side_by_side(driftd: str) -> list[list[str]]:
    with open_lab("tofu") as lab, ThreadPoolExecutor() as pool:
        (lab.root / "main.tf").write_text(SLOW)
        Host(lab, driftd, ["slow"]).serve_the_root("slow")
        apply = partial(lab.run, driftd, "apply", "--yes", "--")
        apply("-var=seconds=0")
        teams = [f"-replace=terraform_data.team[{team}]" for team in range(3)]
        progress("three applies in turn, then at once")
        serial = seconds(lambda: list(map(apply, teams)))
        together = seconds(lambda: list(pool.map(apply, teams)))
    return [
        ["Three disjoint 10-second applies, in turn and at once", f"{serial:.1f} s and {together:.1f} s"],
        ["At once / in turn", target(together / serial, 0.45)],
    ]


def whole_states(light: Light, host: Host, runs: int) -> list[list[str]]:
    def state(cells: int, serial: int, owner: str) -> bytes:
        return multiplied(light.state | {"serial": serial}, cells).replace("platform", owner).encode()

    (light.lab.folder / "state.json").write_bytes(state(IMPORTED, 1, "platform"))
    imports = median(seconds(partial(host.import_state, f"import-{run}")) for run in range(runs))
    rows = [[f"Importing {IMPORTED * CELL_SIZE:,} resources", target(imports, 3, "{:.2f} s")]]

    times: dict[str, dict[int, list[float]]] = {}
    for cells in (SMALL, LARGE):
        host.request("POST", f"cells-{cells}", state(cells, 1, "platform"))
    for run in range(runs):
        for cells in (SMALL, LARGE):
            progress(f"  writing and reading {cells * CELL_SIZE:,} resources")
            name, owner = f"cells-{cells}", f"owner-{run}"
            rewritten = state(cells, 2 + 2 * run, owner)
            edited = state(cells, 3 + 2 * run, owner).replace(owner.encode(), b"another", 1)
            for work, method, body in [
                ("Writing a state in which every resource changed", "POST", rewritten),
                ("Writing a state in which one changed", "POST", edited),
                ("Reading a state", "GET", b""),
            ]:
                taken = seconds(partial(host.request, method, name, body))
                times.setdefault(work, {}).setdefault(cells, []).append(taken)
    for work, taken_at in times.items():
        small, large = median(taken_at[SMALL]), median(taken_at[LARGE])
        rows.append(
            [f"{work}, 2,850 and 28,500", f"{small:.2f} s and {large:.2f} s: {large / small:.1f} times"]
        )
    return rows


def one_change(light: Light, host: Host, requested: set[str]) -> list[list[str]]:
    lab, total = light.lab, SMALL * CELL_SIZE
    host.request("POST", "one", multiplied(light.state, SMALL).encode())
    network = quote(f'module.cell["{FIRST_CELL}"].restapi_object.network')
    query = partial(host.request, "GET", f"one/affected?address={network}")
    affected = len(json.loads(query())["affected"])
    radius = median(seconds(query) for _ in range(QUERIES))

    progress("planning one change among 2,850 resources")
    code, last = lab.root / "cell" / "main.tf", '-volume" }'
    resized = f'-volume", size = var.name == "{FIRST_CELL}" && count.index == 0 ? "large" : "small" }}'
    code.write_text(code.read_text().replace(last, resized))
    lab.env["TF_VAR_cells"] = str(SMALL)
    host.serve_the_root("one")
    requested.clear()
    started = time.monotonic()
    plan = json.loads(lab.run(host.driftd, "plan", "--format", "json"))
    taken = time.monotonic() - started
    if len(plan["changes"]) != 1 or plan["resources"] != total:
        raise RuntimeError(f"expected one change among {total}: {plan}")

    def share(count: int) -> str:
        return f"{count}, or {target(100 * count / total, 3, '{:.2f}%')}"

    return [
        ["One change among 2,850: objects read from the cloud", share(len(requested))],
        ["Resources in its lock set", share(len(plan["locks"]))],
        ["`driftd plan` of that change", f"{taken:.1f} s"],
        [f"Blast radius over HTTP ({affected} dependents)", target(1000 * radius, 10, "{:.1f} ms")],
    ]


def measure(driftd: str, runs: int) -> None:
    rows = side_by_side(driftd)
    requested: set[str] = set()

    def answer(path: str, body: bytes) -> bytes:
        requested.add(path)
        return stored_object(path, body)

    with web_server(answer) as cloud, open_lab("tofu") as lab:
        lab.env["TF_VAR_cloud"] = cloud
        light = Light(lab)
        states = ["one", f"cells-{SMALL}", f"cells-{LARGE}", *(f"import-{run}" for run in range(runs))]
        host = Host(lab, driftd, states)
        rows += one_change(light, host, requested) + whole_states(light, host, runs)
    print_table(["Measure", "Result"], rows)
