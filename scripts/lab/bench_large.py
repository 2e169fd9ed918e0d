"""Scans of 2,850 resources on a light provider, with the real engine, in a new process and in a daemon."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from harness import open_lab
from light import CELL_SIZE, Light, stored_object
from measuring import (
    NEVER,
    AskedDaemon,
    Cost,
    baseline,
    cpu_seconds,
    megabytes,
    middle,
    print_table,
    progress,
    ratio,
    stack,
    target,
    timed,
    web_server,
)

CELLS = 150
BASELINE = "Baseline"
QUIET = "Quiet scan in a daemon"
REPEAT = "Repeat scan, new process"
FIRST = "First scan (one run)"
MOST_TIME = {QUIET: 0.25, REPEAT: 1.1}


def scan_costs(driftd: str, runs: int) -> dict[str, list[Cost]]:
    costs: dict[str, list[Cost]] = defaultdict(list)
    calls: list[str] = []

    def answer(path: str, body: bytes) -> bytes:
        calls.append(path)
        return stored_object(path, body)

    def record(work: str, run: Callable[[], Cost]) -> None:
        calls.clear()
        cost = run()
        cost.calls = len(calls)
        costs[work].append(cost)
        progress(f"  {work}: {cost.wall:.1f} s")

    with web_server(answer) as cloud, open_lab("tofu", lambda lab: None) as lab:
        lab.env["TF_VAR_cloud"] = cloud
        Light(lab).grow(CELLS)
        progress(f"the first scans of {CELLS * CELL_SIZE:,} resources")
        scan = partial(timed, lab, driftd, "scan", ".", "--data-dir", str(lab.folder / "data"))
        record(FIRST, scan)
        config = f'{stack("large", lab.root, lab.engine)}schedule = "{NEVER}"\n'
        daemon = AskedDaemon(lab, driftd, "daemon", config)
        daemon.wait_for_scans(1)

        def quiet_scan() -> Cost:
            pid = daemon.process.pid
            before, cost = cpu_seconds(pid)[0], daemon.quiet_scan("large")
            cost.own_cpu, cost.own_megabytes = cpu_seconds(pid)[0] - before, megabytes(pid, "VmHWM")
            return cost

        for _ in range(runs):
            record(BASELINE, partial(baseline, lab))
            record(QUIET, quiet_scan)
            record(REPEAT, scan)
    return costs


def measure(driftd: str, runs: int) -> None:
    costs = scan_costs(driftd, runs)

    def row(work: str) -> list[str]:
        own = costs[work]
        wall, cpu, calls = (ratio(own, costs[BASELINE], field) for field in ("wall", "cpu", "calls"))
        memory = middle(own, "own_megabytes")
        own_figures = [
            f"{middle(own, 'own_cpu'):.2f} s",
            target(memory, 100, "{:.0f} MB") if work == REPEAT else f"{memory:.0f} MB",
        ]
        return [
            work,
            *(f"{middle(own, field):.1f} s" for field in ("wall", "cpu")),
            target(wall, MOST_TIME[work]) if work in MOST_TIME else f"{wall:.2f}",
            f"{cpu:.2f}",
            target(calls, 1) if work == QUIET else f"{calls:.2f}",
            *(["", ""] if work == BASELINE else own_figures),
        ]

    ratios = ["Wall / baseline", "CPU / baseline", "Calls / baseline"]
    head = ["Work", "Wall", "CPU", *ratios, "driftd's CPU", "driftd's peak memory"]
    print_table(head, map(row, [BASELINE, QUIET, REPEAT, FIRST]))
    print("\nThe daemon's peak is that of its whole life, with its first scan.")
