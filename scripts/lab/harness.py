"""Real engines and loopback servers in a temporary folder, for the scripts beside this one."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parents[2]
TOOLS = PROJECT / ".tools" / "lab"
ESTATES = PROJECT / "tests" / "estates"
ENGINES = ["tofu", "terraform"]
STARTUP_SECONDS = 120


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def build_driftd(*flags: str) -> str:
    """Returns the program's path. DRIFTD names one that is already built."""
    if built := os.environ.get("DRIFTD"):
        return str(Path(built).resolve())
    command = ["cargo", "build", "--locked", "--bin", "driftd", "--message-format=json-render-diagnostics"]
    build = subprocess.run([*command, *flags], cwd=PROJECT, stdout=subprocess.PIPE, text=True, check=False)
    if build.returncode != 0:
        sys.exit("cargo could not build driftd")
    artifacts = map(json.loads, build.stdout.splitlines())
    return next(str(artifact["executable"]) for artifact in artifacts if artifact.get("executable"))


class Lab:
    """One root module, one engine and its servers. No variable of the caller's reaches them but PATH and TERM."""

    def __init__(self, engine: str, folder: Path, cleanup: ExitStack) -> None:
        self.engine = engine
        self.folder = folder
        self.root = folder / "infra"
        self.root.mkdir()
        self.cleanup = cleanup
        self.env = {
            "PATH": f"{TOOLS / 'bin'}:{os.environ['PATH']}",
            "TERM": os.environ.get("TERM", "dumb"),
            "HOME": str(folder),
            "TF_CLI_CONFIG_FILE": str(TOOLS / "cli.tfrc"),
            "TF_INPUT": "0",
            "CHECKPOINT_DISABLE": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def mock_aws(self) -> None:
        port = free_port()
        self.env |= {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
        }
        self.serve(port, "moto_server", "-H", "127.0.0.1", "-p", str(port))

    def serve(self, port: int, *command: str, user: str | None = None) -> None:
        """Starts a server that lives as long as the lab, and waits until it listens."""
        log = self.folder / f"{Path(command[0]).name}.log"
        with log.open("w") as output:
            server = subprocess.Popen(command, env=self.env, stdout=output, stderr=output, user=user)
        self.cleanup.callback(server.wait)
        self.cleanup.callback(server.terminate)
        deadline = time.monotonic() + STARTUP_SECONDS
        while server.poll() is None and time.monotonic() < deadline:
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    return
            time.sleep(0.1)
        sys.exit(f"{command[0]} did not start:\n{log.read_text()}")

    def copy(self, estate: str) -> None:
        shutil.copytree(ESTATES / estate, self.root, dirs_exist_ok=True)

    def attempt(self, *command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command, cwd=self.root, env=self.env, capture_output=True, text=True, check=False
        )

    def run(self, *command: str, exits: tuple[int, ...] = (0,)) -> str:
        """Runs a command in the root module, and returns its stdout."""
        done = self.attempt(*command)
        if done.returncode not in exits:
            sys.exit(f"`{' '.join(command)}` exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout

    def edit(self, estate: str, step: str) -> str:
        return self.run(sys.executable, str(ESTATES / estate / "edit.py"), step)

    def deploy(self) -> None:
        self.run(self.engine, "init")
        self.run(self.engine, "apply", "-auto-approve")

    def plan(self, *flags: str) -> Any:
        saved = str(self.folder / "saved.tfplan")
        self.run(self.engine, "plan", "-lock=false", "-out", saved, *flags)
        return json.loads(self.run(self.engine, "show", "-json", saved))


@contextmanager
def open_lab(engine: str, start: Callable[[Lab], None] = Lab.mock_aws) -> Iterator[Lab]:
    # Unwinding is what stops the servers and removes the folder.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="driftd-lab-"))
        lab = Lab(engine, Path(folder).resolve(), cleanup)
        start(lab)
        yield lab
