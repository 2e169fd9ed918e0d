"""Runs the benchmarks, and prints their Markdown tables. DRIFTD names a program to use in place of a release build."""

import argparse
import importlib
import os
import re
import sys
import time
from pathlib import Path

from harness import build_driftd

PREFIX = "bench_"


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores ({model[1] if model else os.uname().machine}), {memory:.0f} GB of memory"


def main() -> None:
    files = sorted(Path(__file__).parent.glob(f"{PREFIX}*.py"))
    parts = {file.stem.removeprefix(PREFIX): importlib.import_module(file.stem) for file in files}
    listing = (f"  {name:9} {(part.__doc__ or '').splitlines()[0]}" for name, part in parts.items())
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark",
        description=__doc__,
        epilog="parts:\n" + "\n".join(listing),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--runs", type=int, default=3, metavar="N", help="runs to take medians of (default: 3)"
    )
    parser.add_argument("part", nargs="*", metavar="PART", help="default: all")
    options = parser.parse_args()
    if unknown := set(options.part) - parts.keys():
        parser.error(f"no part is called {', '.join(sorted(unknown))}; there are: {', '.join(parts)}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if sys.platform != "linux":
        parser.error("the benchmarks read /proc, so they need Linux")

    driftd = build_driftd("--release")
    print(f"{machine()}; load {os.getloadavg()[0]:.1f} at the start; `--runs {options.runs}`.")
    failed = []
    for name in options.part or parts:
        print(f"\n<!-- scripts/benchmark {name} -->", flush=True)
        started = time.monotonic()
        try:
            parts[name].measure(driftd, options.runs)
        except SystemExit as stop:
            # A part that fails says why in words. A signal gives a number, and ends them all.
            if not isinstance(stop.code, str):
                raise
            print(stop.code, file=sys.stderr)
            failed.append(name)
        sys.stdout.flush()
        print(f"{name}: {time.monotonic() - started:.0f} s", file=sys.stderr)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
