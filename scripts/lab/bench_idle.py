"""A daemon with 500 stacks: idle, and over 1,000 scans of recorded plans."""

import os
import shutil
import time

from light import open_light
from measuring import (
    EVERY_SECOND,
    NEVER,
    Daemon,
    cpu_seconds,
    megabytes,
    print_table,
    progress,
    stack,
    target,
)

STACKS = 500
SCANS = 1000
SAMPLES = 4
IDLE_SECONDS_A_RUN = 5


def measure(driftd: str, runs: int) -> None:
    with open_light() as light:
        lab, engine = light.lab, light.replaying_engine(1)
        roots = [lab.folder / "roots" / f"stack-{number}" for number in range(STACKS)]
        for root in roots:
            shutil.copytree(lab.root, root, symlinks=True)

        def config(schedule: str) -> str:
            stacks = (f'{stack(root.name, root, engine)}schedule = "{schedule}"\n' for root in roots)
            return '[fast_path]\nidle_timeout = "1s"\n' + "".join(stacks)

        progress(f"the first scans of {STACKS} stacks")
        daemon = Daemon(lab, driftd, "daemon", config(NEVER))
        pid = daemon.process.pid
        daemon.wait_for_scans(STACKS)
        # The providers' idle timeout, and the sweep that follows it.
        time.sleep(2)
        before, seconds = cpu_seconds(pid)[0], IDLE_SECONDS_A_RUN * runs
        time.sleep(seconds)
        load, idle = 100 * (cpu_seconds(pid)[0] - before) / seconds, megabytes(pid, "VmRSS")

        progress(f"{SCANS:,} more scans")
        daemon.reload(config(EVERY_SECOND))
        memory, files = [], []
        for sample in range(1, SAMPLES + 1):
            daemon.wait_for_scans(STACKS + SCANS * sample // SAMPLES)
            memory.append(f"{megabytes(pid, 'VmRSS'):.0f}")
            files.append(str(len(os.listdir(f"/proc/{pid}/fd"))))

    marks = ", ".join(str(SCANS * sample // SAMPLES) for sample in range(1, SAMPLES + 1))
    print_table(
        ["Measure", "Result"],
        [
            ["Resident memory, idle after a scan of each stack", target(idle, 60, "{:.0f} MB")],
            [f"CPU over {seconds} idle seconds, of one core", target(load, 1, "{:.1f}%")],
            [f"Resident memory while busy, after {marks} more scans", f"{', '.join(memory)} MB"],
            ["Open files at those moments", ", ".join(files)],
        ],
    )
