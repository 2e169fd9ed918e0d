"""Makes an estate's hand edits one at a time, from the script that makes them all.

The script runs with its clients wrapped. After each call that changes something, the wrapper writes a line to the
descriptor EDIT_MADE, and waits for one on GO_ON. As a program, this file is the wrapper for boto3.
"""

import os
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import boto3
from harness import Lab

READS = ("Get", "Describe", "List")


def one_at_a_time(lab: Lab, interpreter: str, script: str, *arguments: str) -> Iterator[str]:
    """Names each edit when it has been made."""
    command = [interpreter, str(Path(__file__).with_suffix(Path(script).suffix)), script, *arguments]
    (made, tell), (wait, go_on) = os.pipe(), os.pipe()
    environment = lab.env | {"EDIT_MADE": str(tell), "GO_ON": str(wait), "PYTHONDONTWRITEBYTECODE": "1"}
    with tempfile.TemporaryFile() as log, open(made) as edits, open(go_on, "wb", buffering=0) as answers:
        child = subprocess.Popen(
            command, cwd=lab.root, env=environment, stdout=log, stderr=log, pass_fds=(tell, wait)
        )
        lab.cleanup.callback(child.wait)
        lab.cleanup.callback(child.kill)
        os.close(tell)
        os.close(wait)
        for edit in edits:
            yield edit.strip()
            answers.write(b"\n")
        if child.wait() != 0:
            log.seek(0)
            sys.exit(f"`{' '.join(command)}` exited {child.returncode}:\n{log.read().decode()}")


def stop_after_a_write(model: Any, **_: Any) -> None:
    if not model.name.startswith(READS):
        os.write(int(os.environ["EDIT_MADE"]), f"{model.service_model.service_name} {model.name}\n".encode())
        if not os.read(int(os.environ["GO_ON"]), 1):
            sys.exit("nobody waits for the next edit")


if __name__ == "__main__":
    boto3.setup_default_session()
    boto3.DEFAULT_SESSION.events.register("after-call", stop_after_a_write)
    sys.argv = sys.argv[1:]
    runpy.run_path(sys.argv[0], run_name="__main__")
