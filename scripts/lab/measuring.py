"""What a command or a daemon's scan costs, and tables of that."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from typing import Any

from harness import Lab, free_port

PATIENCE_SECONDS = 900
NEVER = "0 0 29 2 *"
EVERY_SECOND = "* * * * * *"
NO_DIRECT_READS = '[fast_path]\ndirect_reads_for = "0s"\n'


@dataclass
class Cost:
    wall: float
    cpu: float
    """Of the process and all that it started."""
    own_cpu: float = 0
    own_megabytes: float = 0
    """The process's own peak of resident memory."""
    calls: int = 0


@dataclass(frozen=True)
class Scanned:
    """What a daemon logs of a scan."""

    at: float
    stack: str
    status: str
    read_directly: int

    @staticmethod
    def of(line: str) -> "Scanned":
        fields = dict(re.findall(r'(\w+)="?([^"\s]*)', line))
        return Scanned(
            time.monotonic(), fields["stack"], fields["status"], int(fields.get("read_directly", 0))
        )


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def cpu_seconds(pid: int) -> tuple[float, float]:
    """A process's own, and that of the children that it has waited for."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    user, system, children_user, children_system = (int(field) / os.sysconf("SC_CLK_TCK") for field in ticks)
    return user + system, children_user + children_system


def descendants(pid: int) -> list[int]:
    children = defaultdict(list)
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            parent = int((entry / "stat").read_text().rpartition(")")[2].split()[1])
        except OSError:
            continue
        children[parent].append(int(entry.name))
    found = children[pid]
    for child in found:
        found += children[child]
    return found


def megabytes(pid: int, field: str) -> float:
    """Zero for a process that has ended."""
    try:
        found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    except OSError:
        return 0
    return int(found[1]) / 1024 if found else 0


def timed(lab: Lab, *command: str, exits: int = 0) -> Cost:
    """Runs a command in the root module. A run that fell back from the fast path is refused."""
    with tempfile.TemporaryFile() as errors:
        started = time.monotonic()
        child = subprocess.Popen(command, cwd=lab.root, env=lab.env, stdout=subprocess.DEVNULL, stderr=errors)
        peak = 0.0
        # Not reaped yet, so that /proc still tells its own time from its children's.
        while not os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            peak = max(peak, megabytes(child.pid, "VmHWM"))
            time.sleep(0.01)
        wall, (own, children) = time.monotonic() - started, cpu_seconds(child.pid)
        errors.seek(0)
        said = errors.read().decode(errors="replace")
    if child.wait() != exits or "fast path" in said:
        sys.exit(f"`{' '.join(command)}` exited {child.returncode}:\n{said}")
    return Cost(wall, own + children, own, peak)


def baseline(lab: Lab, *flags: str) -> Cost:
    """What a script around the plain engine would run."""
    saved = str(lab.folder / "baseline.tfplan")
    plan = timed(lab, lab.engine, "plan", "-refresh-only", "-lock=false", "-out", saved, *flags)
    show = timed(lab, lab.engine, "show", "-json", saved)
    return Cost(plan.wall + show.wall, plan.cpu + show.cpu)


def script(path: Path, body: str) -> str:
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def wait_until(what: str, holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(0.005)


class Daemon:
    """`driftd run`, whose scans are counted from its log."""

    def __init__(self, lab: Lab, driftd: str, name: str, config: str, *flags: str) -> None:
        self.config, self.data = lab.folder / f"{name}.toml", lab.folder / name
        self.config.write_text(config)
        self.scanned: list[Scanned] = []
        self.trouble = ""
        command = [driftd, "run", "--config", str(self.config), "--data-dir", str(self.data), *flags]
        self.process = subprocess.Popen(command, env=lab.env, stderr=subprocess.PIPE, text=True)
        lab.cleanup.callback(self.stop)
        threading.Thread(target=self.read_log, daemon=True).start()

    @property
    def scans(self) -> int:
        return len(self.scanned)

    def read_log(self) -> None:
        line = ""
        for line in self.process.stderr or ():
            if " scanned " in line and " status=" in line:
                self.scanned.append(Scanned.of(line))
            if "scan failed" in line or "fast path" in line:
                self.trouble = line
        self.trouble = self.trouble or f"the daemon ended: {line}"

    def wait_until(self, what: str, holds: Callable[[], bool]) -> None:
        wait_until(what, lambda: bool(self.trouble) or holds())
        if self.trouble:
            sys.exit(self.trouble)

    def wait_for_scans(self, count: int) -> None:
        self.wait_until(f"scan {count}", lambda: self.scans >= count)

    def reload(self, config: str) -> None:
        self.config.write_text(config)
        self.process.send_signal(signal.SIGHUP)

    def cpu(self) -> float:
        """With its engines and its providers, running or ended."""
        while True:
            try:
                return sum(
                    sum(cpu_seconds(pid)) for pid in [self.process.pid, *descendants(self.process.pid)]
                )
            except OSError:
                if self.process.poll() is not None:
                    sys.exit(self.trouble)

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()


class AskedDaemon(Daemon):
    """One that scans when it is asked through its API, so that others can run between. Give it the schedule `NEVER`."""

    TOKEN = "token-of-the-benchmark"

    def __init__(self, lab: Lab, driftd: str, name: str, config: str, *flags: str) -> None:
        self.port = free_port()
        self.access = f'[server]\nlisten = "127.0.0.1:{self.port}"\n'
        self.access += f'[[token]]\nname = "lab"\nsecret = "{self.TOKEN}"\nrole = "operate"\n'
        super().__init__(lab, driftd, name, config + self.access, *flags)

    def reload(self, config: str) -> None:
        super().reload(config + self.access)

    def ask(self, stack: str, *subgraphs: str) -> None:
        def is_queued() -> bool:
            connection = HTTPConnection("127.0.0.1", self.port)
            order, headers = json.dumps({"subgraphs": subgraphs}), {"Authorization": f"Bearer {self.TOKEN}"}
            try:
                connection.request("POST", f"/api/v1/stacks/{stack}/scan", order, headers)
            except ConnectionRefusedError:
                return False
            with connection.getresponse() as answer:
                if answer.status != 202:
                    sys.exit(f"a scan of {stack} was refused: {answer.read().decode()}")
            connection.close()
            return True

        self.wait_until("the server", is_queued)

    def scan(self, stack: str, *subgraphs: str) -> Cost:
        """From the request to the scan's log line. It waits for the stack's first scan before it asks."""
        self.latest(stack).unlink()
        cpu, started = self.cpu(), time.monotonic()
        self.ask(stack, *subgraphs)
        self.latest(stack)
        self.wait_until("the scan's log line", lambda: self.scanned[-1].at > started)
        return Cost(self.scanned[-1].at - started, self.cpu() - cpu)

    def quiet_scan(self, stack: str, *subgraphs: str) -> Cost:
        """It counts only if it is clean, and has read all of its resources directly."""
        cost, report = self.scan(stack, *subgraphs), self.report(stack)
        if report["status"] != "clean" or report.get("read_directly", 0) < resources_in(report):
            sys.exit(f"the scan of {stack} was not quiet: {json.dumps(report)[:2000]}")
        return cost

    def report(self, stack: str) -> Any:
        (report,) = json.loads(self.latest(stack).read_text())["stacks"]
        return report

    def latest(self, stack: str) -> Path:
        path = self.data / "reports" / stack / "latest.json"
        self.wait_until(f"a report of {stack}", lambda: bool(self.scanned) and path.exists())
        return path


def resources_in(report: Any) -> int:
    return sum(subgraph["resources"] for subgraph in report["subgraphs"])


def stack(name: str, root: Path, engine: str) -> str:
    return f'[[stack]]\nname = "{name}"\npath = "{root}"\nengine = "{engine}"\n'


@contextmanager
def web_server(answer: Callable[[str, bytes], bytes]) -> Iterator[str]:
    """Gives the URL of a loopback server that answers each path and body with `answer`."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            body = answer(self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

        do_POST = do_GET

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

        def handle_error(self, request: object, client_address: object) -> None:
            """A provider that is ended hangs up without a goodbye."""

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def middle(costs: Iterable[Cost], field: str) -> float:
    return float(median(getattr(cost, field) for cost in costs))


def ratio(costs: Sequence[Cost], others: Sequence[Cost], field: str) -> float:
    """The median of the ratios of runs that were made side by side."""
    pairs = zip(costs, others, strict=False)
    return float(median(getattr(cost, field) / getattr(other, field) for cost, other in pairs))


def target(value: float, most: float, form: str = "{:.2f}") -> str:
    return f"{form.format(value)}; at most {form.format(most)}{'' if value <= most else ': **missed**'}"


def print_table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in [head, ["---"] * len(head), *rows]:
        print(f"| {' | '.join(row)} |")
