"""A frozen or vanished PostgreSQL, a crowd of idle connections, and full disks."""

import math
import os
import re
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import accuracy_servers
from harness import Lab, free_port
from light import open_light
from measuring import descendants, print_table, progress, stack, target

# What has not happened by then counts as a hang.
LONGEST_WAIT = 110
EVERY_TWO_SECONDS = 'schedule = "*/2 * * * * *"\n'
CROWD = 1100
OPEN_FILES = 1024
TOKEN = "token-of-the-benchmark"
STATE = b'{"version":4,"serial":1,"lineage":"one","outputs":{},"resources":[]}'
# The parameter "read", after its length. Only a scan sends it, in the transaction that locks its rows.
READ_LOCK = b"\x04read"
OLD_REPORTS = 200
MEGABYTE = 1 << 20

Row = list[str]


def hang_up(end: socket.socket) -> None:
    """Closing alone leaves it open while a thread reads it, and PostgreSQL waits for its clients."""
    with end, suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


class Proxy:
    """A way to a loopback server that can fall silent: nothing arrives, and nothing closes."""

    def __init__(self, lab: Lab, port: int) -> None:
        self.listener = lab.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.cleanup, self.target, self.port = lab.cleanup, port, self.listener.getsockname()[1]
        self.connections = 0
        self.first_alive = 0.0
        self.last_words = b""
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        with suppress(OSError):
            while True:
                ends = [self.listener.accept()[0], socket.create_connection(("127.0.0.1", self.target))]
                for one, other in (ends, ends[::-1]):
                    one.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self.cleanup.callback(hang_up, one)
                    threading.Thread(
                        target=self.forward, args=(one, other, self.connections), daemon=True
                    ).start()
                self.connections += 1

    def forward(self, source: socket.socket, sink: socket.socket, number: int) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if self.last_words and self.last_words in data:
                    self.first_alive, self.last_words = math.inf, b""
                if number >= self.first_alive:
                    sink.sendall(data)
            if number >= self.first_alive:
                sink.shutdown(socket.SHUT_WR)

    def vanish_at(self, words: bytes) -> None:
        self.last_words = words
        require(f"{words!r} to be sent", lambda: self.first_alive == math.inf)

    def come_back(self) -> None:
        """For new connections only, as after a failover."""
        self.first_alive = self.connections


class Run:
    """`driftd run`, whose scans may fail."""

    def __init__(self, process: "subprocess.Popen[bytes]", log: Path) -> None:
        self.process, self.log = process, log

    def said(self, words: str) -> int:
        return len(re.findall(words, self.log.read_text()))

    def scans(self) -> int:
        return self.said(" scanned .*status=clean")

    def seconds_to_stop(self) -> float:
        self.process.terminate()
        seconds = seconds_until(lambda: self.process.poll() is not None)
        if self.process.returncode:
            sys.exit(f"the daemon exited {self.process.returncode}:\n{self.log.read_text()}")
        return seconds


@contextmanager
def running(lab: Lab, command: list[str], name: str, config: str) -> Iterator[Run]:
    """From its first scan on."""
    file, log = lab.folder / f"{name}.toml", lab.folder / f"{name}.log"
    file.write_text(config)
    command = [*command, "run", "--config", str(file), "--data-dir", str(lab.folder / name)]
    with log.open("w") as output, subprocess.Popen(command, env=lab.env, stderr=output) as process:
        try:
            run = Run(process, log)
            seconds_until(lambda: run.scans() > 0 or process.poll() is not None)
            if not run.scans():
                sys.exit(f"{name}: no scan was clean:\n{log.read_text()}")
            yield run
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(15)
            process.kill()


def seconds_until(holds: Callable[[], bool]) -> float:
    started = time.monotonic()
    while not holds():
        if time.monotonic() - started > LONGEST_WAIT:
            return math.inf
        time.sleep(0.05)
    return time.monotonic() - started


def require(what: str, holds: Callable[[], bool]) -> None:
    if seconds_until(holds) == math.inf:
        sys.exit(f"gave up waiting for {what}")


def timing(seconds: float, most: float) -> str:
    if seconds == math.inf:
        return f"not within {LONGEST_WAIT} s: **missed**"
    return target(seconds, most, "{:.1f} s")


def verdict(words: str, is_met: bool) -> str:
    return words if is_met else f"{words}: **missed**"


def new_database(lab: Lab, name: str, port: int) -> str:
    lab.run("createdb", name)
    return f"postgres://postgres:{accuracy_servers.PASSWORD}@127.0.0.1:{port}/{name}?sslmode=disable"


def on_postgres(lab: Lab, name: str, port: int) -> str:
    return f'[database]\nurl = "{new_database(lab, name, port)}"\ndigest_key = "the key of the benchmark"\n'


def frozen(lab: Lab, driftd: str, watched: str) -> Row:
    server = int((lab.folder / "postgres" / "postmaster.pid").read_text().split()[0])
    config = on_postgres(lab, "frozen", int(lab.env["PGPORT"])) + watched
    with running(lab, [driftd], "frozen", config) as run, ExitStack() as thaw:
        held = "SELECT COUNT(*) > 0 FROM leases"
        require("a scan", lambda: lab.run("psql", "-Atc", held, "frozen").strip() == "t")
        os.kill(server, signal.SIGSTOP)
        thaw.callback(os.kill, server, signal.SIGCONT)
        for pid in descendants(server):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGSTOP)
                thaw.callback(os.kill, pid, signal.SIGCONT)
        return ["SIGTERM during a scan, with PostgreSQL frozen", timing(run.seconds_to_stop(), 15)]


def vanished(lab: Lab, driftd: str, watched: str) -> list[Row]:
    proxy = Proxy(lab, int(lab.env["PGPORT"]))
    config = '[daemon]\nretry_after = "1s"\n' + on_postgres(lab, "vanished", proxy.port) + watched
    with running(lab, [driftd], "vanished", config) as run:
        proxy.vanish_at(READ_LOCK)
        proxy.come_back()
        failed = seconds_until(lambda: run.said("(scan failed|scan not recorded).*no answer") > 0)
        scans = run.scans()
        again = failed if failed == math.inf else seconds_until(lambda: run.scans() > scans)
    return [
        ["The database's host vanishes in mid-query: until the scan fails", timing(failed, 35)],
        ["From then until a clean scan, on the host that took its place", timing(again, 35)],
    ]


def silent_backend(lab: Lab, driftd: str) -> Row:
    proxy = Proxy(lab, int(lab.env["PGPORT"]))
    backend = f'backend "pg" {{ conn_str = "{new_database(lab, "states", proxy.port)}" }}'
    (lab.root / "backend.tf").write_text(f"terraform {{\n{backend}\n}}\n")
    lab.run(lab.engine, "init", "-migrate-state", "-force-copy")
    with running(lab, [driftd], "backend", stack("prod", lab.root, lab.engine) + EVERY_TWO_SECONDS) as run:
        proxy.vanish_at(b"pg_locks")
        return ["SIGTERM while a `pg` backend's lock check has no answer", timing(run.seconds_to_stop(), 15)]


def seconds_to_answer(port: int, path: str) -> float:
    started, connection = time.monotonic(), HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", path)
        return time.monotonic() - started if connection.getresponse().status == 200 else math.inf
    except OSError:
        return math.inf
    finally:
        connection.close()


def crowded(lab: Lab, driftd: str, watched: str) -> list[Row]:
    port, (soft, hard) = free_port(), resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * CROWD), hard))
    config = f'[server]\nlisten = "127.0.0.1:{port}"\n[[hosted_state]]\nname = "other"\n'
    config += f'[[token]]\nname = "ci"\nsecret = "{TOKEN}"\nrole = "deploy"\n{watched}'
    limited = ["sh", "-c", f'ulimit -n {OPEN_FILES}; exec "$@"', "sh", driftd]
    with running(lab, limited, "crowded", config) as run, ExitStack() as crowd:
        upload = HTTPConnection("127.0.0.1", port, timeout=5)
        crowd.callback(upload.close)
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Length": str(len(STATE))}
        upload.request("POST", "/state/other", STATE[:9], headers)
        for _ in range(CROWD):
            with suppress(TimeoutError):
                crowd.enter_context(socket.create_connection(("127.0.0.1", port), timeout=2))
        slowest = max(seconds_to_answer(port, path) for path in ["/healthz", "/readyz"])
        scans, failures = run.scans(), "scan failed|scan not recorded"
        seconds_until(lambda: run.scans() >= scans + 3 or run.said(failures) > 0)
        files = len(os.listdir(f"/proc/{run.process.pid}/fd"))
        upload.send(STATE[9:])
        stored, clean, failed = upload.getresponse().status, run.scans() - scans, run.said(failures)
    return [
        [
            f"{CROWD:,} idle connections, under a limit of {OPEN_FILES:,} open files: the slower probe",
            "no answer in 5 s: **missed**" if slowest == math.inf else target(slowest, 1, "{:.2f} s"),
        ],
        ["Open files meanwhile", target(files, OPEN_FILES / 2, "{:.0f}")],
        ["Scans meanwhile", verdict(f"{clean} clean, {failed} failed", clean > 0 and not failed)],
        ["An upload of hosted state that began before them", verdict(f"status {stored}", stored == 200)],
    ]


def full(lab: Lab, driftd: str, engine: str, what: str) -> Row:
    """On a small disk in a mount namespace of its own."""
    folder = lab.folder / what.replace(" ", "-")
    folder.mkdir()
    temporary, data = (folder, lab.folder / "data") if what == "temporary folder" else (lab.folder, folder)
    fill = 'mount -t tmpfs -o size=1m tmpfs "$0" || exit 99; head -c 2M /dev/zero >"$0/filler" 2>/dev/null; exec "$@"'
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", fill, str(folder)]
    command += [
        "env",
        f"TMPDIR={temporary}",
        driftd,
        "scan",
        ".",
        "--engine",
        engine,
        "--data-dir",
        str(data),
    ]
    done = lab.attempt(*command)
    said = " ".join((done.stdout + done.stderr).split())
    if done.returncode == 99 or "unshare:" in said:
        sys.exit(f"a small disk needs user namespaces: {said}")
    is_named = done.returncode == 1 and f"the {what} {folder} is full" in said
    return [
        f"A scan with a full {what}",
        verdict("fails, and names it" if is_named else said[:160], is_named),
    ]


def reports(lab: Lab, driftd: str, watched: str) -> Row:
    """The old reports are sparse files, and take no room."""
    folder, config = lab.folder / "reports" / "prod", lab.folder / "reports.toml"
    folder.mkdir(parents=True)
    for number in range(1, OLD_REPORTS + 1):
        with (folder / time.strftime("%Y%m%dT%H%M%S.000Z.json", time.gmtime(time.time() - 60 * number))).open(
            "w"
        ) as old:
            old.truncate(10 * MEGABYTE)
    config.write_text(f'[reports]\ndir = "reports"\n{watched}')
    lab.run(driftd, "scan", "--config", str(config), "--data-dir", str(lab.folder / "data"))
    size = sum(file.stat().st_size for file in folder.iterdir()) / MEGABYTE
    if max(folder.glob("2*.json")).read_bytes() != (folder / "latest.json").read_bytes():
        sys.exit("the newest report is gone")
    return [f"A report folder of {10 * OLD_REPORTS:,} MB, after a scan", target(size, 1024, "{:,.0f} MB")]


def measure(driftd: str, runs: int) -> None:
    """One run, whatever `runs` says: the times are those of driftd's timers."""
    with open_light() as light:
        lab, engine = light.lab, light.replaying_engine(1)
        watched = stack("prod", lab.root, engine) + EVERY_TWO_SECONDS
        progress("full disks, and idle connections")
        scarcity = crowded(lab, driftd, watched)
        scarcity += [full(lab, driftd, engine, what) for what in ["temporary folder", "data directory"]]
        scarcity.append(reports(lab, driftd, watched))
        progress("a silent PostgreSQL")
        mirror = lab.env["TF_CLI_CONFIG_FILE"]
        accuracy_servers.postgresql(lab)
        lab.env["TF_CLI_CONFIG_FILE"] = mirror
        outages = [frozen(lab, driftd, watched), *vanished(lab, driftd, watched), silent_backend(lab, driftd)]
    print_table(["Work", "Result"], outages + scarcity)
