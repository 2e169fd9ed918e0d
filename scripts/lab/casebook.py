"""Plays the casebook (tests/estates/casebook/README.md), stopping wherever it calls for a scan."""

import argparse
import sys
from collections.abc import Callable, Iterator
from typing import Literal

from harness import ENGINES, ESTATES, Lab

Stage = Literal["untouched", "edited", "absorbed"]


def play(lab: Lab, edit: Callable[..., object] | None = None) -> Iterator[Stage]:
    """`edit` runs the command that makes the hand edits, in place of `lab.run`."""
    print(f"{lab.engine}: deploying the estate", file=sys.stderr)
    lab.copy("casebook/estate")
    lab.copy("casebook/deployed")
    lab.edit("casebook", "prepare")
    lab.deploy()
    yield "untouched"

    print(f"{lab.engine}: editing the cloud and the code", file=sys.stderr)
    (edit or lab.run)(sys.executable, str(ESTATES / "casebook" / "edit.py"), "drift")
    lab.copy("casebook/pending")
    yield "edited"

    print(f"{lab.engine}: storing the refreshed state", file=sys.stderr)
    lab.copy("casebook/deployed")
    lab.run(lab.engine, "apply", "-refresh-only", "-auto-approve")
    yield "absorbed"


def chosen_engines(program: str, description: str | None) -> list[str]:
    parser = argparse.ArgumentParser(prog=program, description=description)
    parser.add_argument("engine", nargs="?", choices=ENGINES, help="default: both")
    engine = parser.parse_args().engine
    return [engine] if engine else ENGINES
