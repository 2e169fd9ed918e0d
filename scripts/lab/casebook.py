"""Plays the casebook (tests/estates/casebook/README.md), stopping wherever it calls for a scan."""

import argparse
import sys
from collections.abc import Iterator
from typing import Literal

from harness import ENGINES, Lab

Stage = Literal["untouched", "edited", "absorbed"]


def play(lab: Lab) -> Iterator[Stage]:
    print(f"{lab.engine}: deploying the estate", file=sys.stderr)
    lab.copy("casebook/estate")
    lab.copy("casebook/deployed")
    lab.edit("casebook", "prepare")
    lab.deploy()
    yield "untouched"

    print(f"{lab.engine}: editing the cloud and the code", file=sys.stderr)
    lab.edit("casebook", "drift")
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
