"""A day's CPU and memory for 50 AWS stacks whose security groups are checked every minute.

Each stack is a copy of the 81 AWS resources, with a folder, a state and keys of its own, and the settings are the
defaults. All copies read the same objects on moto. The day is put together from a few minutes on schedule, and
from the work that recurs each hour and every six hours.
"""

import shutil
import sys
import time
from dataclasses import dataclass
from statistics import mean

from bench_aws import GROUPS, deploy, watching_only
from harness import Lab, open_lab
from measuring import (
    NEVER,
    AskedDaemon,
    Scanned,
    descendants,
    megabytes,
    print_table,
    progress,
    resources_in,
    stack,
    target,
)

STACKS = 50
PROBED_STACKS = 5
FEWEST_MINUTES = 2
EVERY_MINUTE = "* * * * *"
BUDGET_MEGABYTES = 1024
# The window opens at this second of a minute, when that minute's scans are over.
QUIET_SECOND = 58
DAY_SECONDS = 24 * 60 * 60
# The code is planned again every six hours, which costs no more than a first scan does.
CODE_PLANS_A_DAY = 4


@dataclass
class Memory:
    """At one moment, in MB."""

    own: float
    others: float
    """Of providers and engines, counted as the budget counts it."""
    processes: int

    @staticmethod
    def of(daemon: AskedDaemon) -> "Memory":
        others = [megabytes(pid, "RssAnon") for pid in descendants(daemon.process.pid)]
        return Memory(megabytes(daemon.process.pid, "VmRSS"), sum(others), sum(size > 20 for size in others))


@dataclass
class Window:
    opened: float
    cpu: float
    scans: list[Scanned]
    memory: list[Memory]


def configuration(lab: Lab, names: list[str], schedule: str) -> str:
    def one(name: str) -> str:
        keys = f'env = {{ AWS_ACCESS_KEY_ID = "key-of-{name}" }}\n'
        return stack(name, lab.folder / "roots" / name, lab.engine) + keys + watching_only(GROUPS, schedule)

    return "".join(map(one, names))


def watch(daemon: AskedDaemon, minutes: int) -> Window:
    time.sleep((QUIET_SECOND - time.time()) % 60)
    cpu, scans, opened = daemon.cpu(), daemon.scans, time.monotonic()
    memory = []
    for second in range(1, 60 * minutes + 1):
        time.sleep(max(0, opened + second - time.monotonic()))
        memory.append(Memory.of(daemon))
    window = Window(opened, daemon.cpu() - cpu, daemon.scanned[scans:], memory)
    groups = resources_in(daemon.report(window.scans[0].stack)) if window.scans else 0
    loud = [scan for scan in window.scans if scan.status != "clean" or scan.read_directly < groups]
    if daemon.trouble or loud or not groups:
        sys.exit(daemon.trouble or f"of {len(window.scans)} scans, these were not quiet: {loud}")
    return window


def probe_cpu(daemon: AskedDaemon, names: list[str], *subgraphs: str) -> float:
    """For each stack, in a daemon that has yet to probe them."""
    cpu, scans = daemon.cpu(), daemon.scans
    for name in names:
        daemon.ask(name, *subgraphs)
    daemon.wait_for_scans(scans + len(names))
    if any(scan.status != "clean" for scan in daemon.scanned):
        sys.exit(f"a probe was not clean: {daemon.scanned}")
    return (daemon.cpu() - cpu) / len(names)


def measure(driftd: str, runs: int) -> None:
    names, minutes = [f"stack-{number}" for number in range(STACKS)], max(runs, FEWEST_MINUTES)
    with open_lab("tofu") as lab:
        deploy(lab)
        for name in names:
            shutil.copytree(lab.root, lab.folder / "roots" / name, symlinks=True)
        progress(f"the first scans of {STACKS} stacks")
        daemon = AskedDaemon(lab, driftd, "fleet", configuration(lab, names, NEVER))
        daemon.wait_for_scans(STACKS)
        first, first_memory = daemon.cpu() / STACKS, megabytes(daemon.process.pid, "VmHWM")

        progress(f"one round to settle, and {minutes} minutes on schedule")
        daemon.reload(configuration(lab, names, EVERY_MINUTE))
        daemon.wait_for_scans(2 * STACKS)
        window = watch(daemon, minutes)
        daemon.stop()

        # What is kept goes with the process, so these scans are the ones that come when it has run out.
        progress("the hourly probes")
        daemon = AskedDaemon(lab, driftd, "fleet", configuration(lab, names, NEVER))
        groups = probe_cpu(daemon, names[:PROBED_STACKS], "edge")
        whole = probe_cpu(daemon, names[:PROBED_STACKS])

    parts = [
        (
            f"A quiet scan of the security groups ({len(window.scans)} scans)",
            window.cpu / len(window.scans),
            24 * 59,
        ),
        (f"Their hourly probe ({PROBED_STACKS} stacks)", groups, 24),
        (f"The hourly scan of the whole stack ({PROBED_STACKS} stacks)", whole, 24 - CODE_PLANS_A_DAY),
        (f"The same with a plan of the code, as a first scan ({STACKS} stacks)", first, CODE_PLANS_A_DAY),
    ]
    day = STACKS * sum(cpu * times for _, cpu, times in parts)
    rows = [
        [work, f"{cpu:.3f} s", f"{times:,}", f"{STACKS * cpu * times:,.0f} s"] for work, cpu, times in parts
    ]
    head = ["Work, and what it was measured on", "CPU each", "Times a day", f"CPU a day, for {STACKS} stacks"]
    print_table(head, [*rows, ["All", "", "", f"{day:,.0f} s"]])
    print(
        f"\nThat is {day / DAY_SECONDS:.2f} of a core, so one core carries {int(STACKS * DAY_SECONDS / day)} such stacks.\n"
    )
    print_window(window, minutes, first_memory)


def print_window(window: Window, minutes: int, first_memory: float) -> None:
    due, between = STACKS * minutes, window.memory[59::60]
    last = max((scan.at - window.opened + QUIET_SECOND) % 60 for scan in window.scans)
    others = [moment.others for moment in window.memory]
    print_table(
        [f"In {minutes} minutes on schedule", "Result"],
        [
            ["Scans", f"{len(window.scans)} of {due}{': **missed**' if len(window.scans) < due else ''}"],
            ["A minute's last scan ends after", f"{last:.0f} s"],
            [
                "driftd's memory at the end of each minute",
                f"{', '.join(f'{at.own:.0f}' for at in between)} MB",
            ],
            ["driftd's peak during the first scans", f"{first_memory:.0f} MB"],
            [
                "Providers' memory between rounds",
                target(max(at.others for at in between), BUDGET_MEGABYTES, "{:.0f} MB"),
            ],
            ["Providers running between rounds", str(between[-1].processes)],
            [
                "Providers' memory with those in use, each second",
                f"{mean(others):.0f} MB on average, {max(others):.0f} MB at the peak",
            ],
        ],
    )
