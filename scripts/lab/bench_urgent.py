"""How soon an urgent alert comes: beside 30 other stacks, behind mass drift, and while other clouds hang."""

import json
import shutil
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from harness import open_lab
from light import CELL_SIZE, FIRST_CELL, Light, multiplied, stored_object
from measuring import (
    NEVER,
    AskedDaemon,
    Daemon,
    descendants,
    print_table,
    progress,
    script,
    stack,
    target,
    web_server,
)

NEIGHBOURS = 30
MASS_CELLS = 106
EDGE_CELL = "edge00000"
ENGINES = 4
# A wait is given up after this long, and reported as a miss.
MOST_WAIT = 90.0
PLAIN = "[fast_path]\nenabled = false\n"

# The network of a cell stands for a security group: drift on it is high, and a resource of another type of the same
# provider could explain it.
RULES = """
[[noise]]
resource = "*restapi_object.*"
attribute = ["api_data", "api_response"]
reason = "repeats data"

[[echo]]
parent = "restapi_object"
attribute = "data"
sibling = "restapi_rule"
link = { group = "id" }

[[rule]]
resource = "*restapi_object.network"
attribute = "data"
severity = "high"
stack = "edge"
"""

REPLAY_DRIFT = """here=$(dirname "$0")
for last in "$@"; do case $last in -out=*) saved=${last#-out=} ;; esac; done
case "$1 $2" in
  "plan -refresh-only") echo probe >"$saved"; exit 2 ;;
  "plan -detailed-exitcode") echo normal >"$saved"; exit 2 ;;
  "show -json") for plan in probe normal; do
    if [ "$(head -c 6 "$last" | tr -cd a-z)" = $plan ]; then exec cat "$here/drifted-$plan.json"; fi
  done ;;
esac
exec "$here/tofu" "$@"
"""


class World:
    """The cloud, a state's backend and PagerDuty, on one server. Paths under `/hung` get no answer."""

    def __init__(self) -> None:
        self.size: Callable[[str], str] = lambda _: "small"
        self.state = b""
        self.is_backend_hung = False
        self.events: list[tuple[float, Any]] = []
        self.over = threading.Event()

    def answer(self, path: str, body: bytes) -> bytes:
        if path.startswith("/hung") or (path == "/state" and self.is_backend_hung):
            self.over.wait()
        if path == "/state":
            return self.state
        if path == "/v2/enqueue":
            self.events.append((time.monotonic(), json.loads(body)))
            return b"{}"
        return stored_object(path, body).replace(b"small", self.size(path.rpartition("/")[2]).encode())

    def open_port(self, port: int) -> None:
        self.size = lambda name: f"port-{port}" if name == EDGE_CELL else "small"

    def paged(self, words: str) -> list[float]:
        return [at for at, event in self.events if words in json.dumps(event.get("payload"))]


class Bench:
    def __init__(self, driftd: str, light: Light, world: World, url: str) -> None:
        self.driftd, self.light, self.lab, self.world, self.url = driftd, light, light.lab, world, url
        self.replay = light.replaying_engine(1)
        (self.lab.folder / "rules.toml").write_text(RULES)

    def root(self, name: str) -> Path:
        return Path(shutil.copytree(self.lab.root, self.lab.folder / "roots" / name, symlinks=True))

    def edge(self, folder: str) -> str:
        """The stack whose port is opened. No other has its objects."""
        root = self.root(folder)
        for file, old, new in [("terraform.tfstate", FIRST_CELL, EDGE_CELL), ("main.tf", "cell%", "edge%")]:
            (root / file).write_text((root / file).read_text().replace(old, new))
        return unscheduled("edge", root, self.lab.engine)

    def config(self, *tables: str) -> str:
        self.world.events.clear()
        pager = f'name = "pager"\nkind = "pagerduty"\nrouting_key = "{"0" * 32}"\napi_url = "{self.url}"\n'
        return f'rule_files = ["rules.toml"]\n[[channel]]\n{pager}{"".join(tables)}'

    def seconds_to_page(self, daemon: AskedDaemon, port: int) -> float:
        """From asking for a scan of `edge`, with a port newly open."""
        self.world.open_port(port)
        scans, asked = daemon.scans, time.monotonic()
        daemon.ask("edge")
        came = wait(daemon, asked, lambda: self.world.paged(f"port-{port}"))
        wait(daemon, asked, lambda: [scan.at for scan in daemon.scanned[scans:]])
        pages = [event for _, event in self.world.events if f"port-{port}" in json.dumps(event)]
        if any(page["payload"]["severity"] != "critical" for page in pages):
            sys.exit(f"the open port is not high: {pages}")
        return came

    def beside_other_stacks(self, runs: int) -> list[list[str]]:
        progress(f"an opened port beside {NEIGHBOURS} other stacks")
        calls = self.lab.folder / "calls"
        counting = script(self.lab.folder / "counting", f'echo >>"{calls}"\nexec "{self.replay}" "$@"')
        tables = [unscheduled(f"n{n}", self.root(f"n{n}"), counting) for n in range(NEIGHBOURS - 1)]
        remote = self.root("remote")
        self.world.state = (remote / "terraform.tfstate").read_bytes()
        (remote / "terraform.tfstate").unlink()
        backend = f'backend "http" {{ address = "{self.url}/state" }}'
        (remote / "backend.tf").write_text(f"terraform {{\n  {backend}\n}}\n")
        self.lab.run(self.lab.engine, f"-chdir={remote}", "init")
        tables.append(unscheduled("remote", remote, self.lab.engine))
        tables.append(self.edge("edge"))
        daemon = AskedDaemon(self.lab, self.driftd, "beside", self.config(PLAIN, *tables))
        daemon.wait_for_scans(NEIGHBOURS + 1)
        calls.write_text("")
        usual = median(self.seconds_to_page(daemon, 1000 + run) for run in range(runs))
        reads = len(calls.read_text()) / runs
        self.world.is_backend_hung = True
        hung = self.seconds_to_page(daemon, 2000)
        daemon.stop()
        return [
            [
                f"An opened port beside {NEIGHBOURS} unrelated stacks: from the request to the page",
                f"{usual:.1f} s",
            ],
            ["Engine runs for those stacks", target(reads, 0, "{:.0f}")],
            ["The page's further delay if one backend hangs (one run)", seconds(hung - usual, 11)],
        ]

    def drifted_engine(self) -> str:
        """Replays plans in which every resource of every cell has drifted."""
        folder = Path(self.light.replaying_engine(MASS_CELLS)).parent
        self.world.size = lambda _: "large"
        for name, flags in [("probe", ["-refresh-only"]), ("normal", [])]:
            (folder / f"drifted-{name}.json").write_text(multiplied(self.lab.plan(*flags), MASS_CELLS))
        self.world.size = lambda _: "small"
        return script(folder / "drifted", REPLAY_DRIFT)

    def behind_mass_drift(self) -> list[list[str]]:
        findings = MASS_CELLS * CELL_SIZE
        progress(f"a high finding behind {findings:,} medium ones")
        root, engine = self.root("mass"), self.drifted_engine()
        (root / "terraform.tfstate").write_text(multiplied(self.light.state, MASS_CELLS))
        mass = unscheduled("mass", root, engine) + f"variables = {{ cells = {MASS_CELLS} }}\n"
        edge = self.edge("edge-of-mass")
        daemon = AskedDaemon(self.lab, self.driftd, "mass", self.config(PLAIN, mass, edge))
        daemon.wait_for_scans(2)
        rated = [finding["severity"] for finding in daemon.report("mass")["findings"]]
        if rated != ["medium"] * findings:
            sys.exit(f"expected {findings} medium findings, and got {len(rated)}: {set(rated)}")
        delay = self.seconds_to_page(daemon, 3000)
        daemon.stop()
        incidents = len(self.world.paged('"source": "mass"'))
        if incidents == 0:
            sys.exit("the mass drift paged nobody")
        return [
            [
                f"A high finding behind {findings:,} medium ones: from the request to the page",
                seconds(delay, 5),
            ],
            ["PagerDuty events for the medium ones by then", target(incidents, 1, "{:.0f}")],
        ]

    def beside_hung_clouds(self, count: int) -> list[list[str]]:
        progress(f"{count} stacks whose cloud never answers")
        self.world.size = lambda _: "small"
        hung = []
        for number in range(count):
            root = self.root(f"hung-{count}-{number}")
            # Left alone, this provider gives up after a minute.
            provider = f'provider "restapi" {{\n  uri = "{self.url}/hung"\n  timeout = 3600\n}}\n'
            (root / "override.tf").write_text(provider)
            hung.append(unscheduled(f"hung{number:02}", root, self.lab.engine))
        well = unscheduled("well", self.root(f"well-{count}"), self.lab.engine)
        started = time.monotonic()
        daemon = Daemon(self.lab, self.driftd, f"hung-{count}", self.config(*hung, well))
        late = wait(daemon, started, lambda: [scan.at for scan in daemon.scanned])
        told = wait(daemon, started, lambda: self.world.paged("is stuck"))
        engines = sum(name_of(pid) == self.lab.engine for pid in descendants(daemon.process.pid))
        daemon.stop()
        if daemon.scans > 1 or self.world.paged('"source": "well"'):
            sys.exit("a hung stack was scanned, or the healthy one was in trouble")
        return [
            [
                f"{count} stacks hang, and a healthy one is last in the queue: it is scanned after",
                seconds(late, 60),
            ],
            ["The first notice that a scan is stuck comes after", seconds(told, 60)],
            ["Engines running then, with those being ended", target(engines, 3 * ENGINES, "{:.0f}")],
        ]


def unscheduled(name: str, root: Path, engine: str) -> str:
    return f'{stack(name, root, engine)}schedule = "{NEVER}"\n'


def wait(daemon: Daemon, since: float, times: Callable[[], list[float]]) -> float:
    """The seconds from `since` to the first of `times`; infinite if none comes."""
    daemon.wait_until("the limit", lambda: bool(times()) or time.monotonic() > since + MOST_WAIT)
    return min(times(), default=float("inf")) - since


def seconds(value: float, most: float) -> str:
    return target(value, most, "{:.1f} s").replace("inf s", f"Over {MOST_WAIT:.0f} s")


def name_of(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/comm").read_text().strip()
    except OSError:
        return ""


def measure(driftd: str, runs: int) -> None:
    world = World()
    with web_server(world.answer) as url, open_lab("tofu", lambda _: None) as lab:
        lab.cleanup.callback(world.over.set)
        lab.env["TF_VAR_cloud"] = url
        bench = Bench(driftd, Light(lab), world, url)
        rows = bench.beside_other_stacks(runs) + bench.behind_mass_drift()
        rows += bench.beside_hung_clouds(ENGINES) + bench.beside_hung_clouds(3 * ENGINES - 1)
    print_table(["Measure", "Result"], rows)
