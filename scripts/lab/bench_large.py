"""Scans of 2,850 resources on a light provider, with the real engine."""

from functools import partial

from light import open_light
from measuring import Cost, baseline, middle, print_table, progress, ratio, target, timed

CELLS = 150


def measure(driftd: str, runs: int) -> None:
    with open_light() as light:
        lab = light.lab
        light.grow(CELLS)
        scan = partial(timed, lab, driftd, "scan", ".", "--data-dir", str(lab.folder / "data"))
        progress("the first scan of 2,850 resources")
        first = scan()
        scans, baselines = [], []
        for _ in range(runs):
            baselines.append(baseline(lab))
            scans.append(scan())
            progress(f"  baseline: {baselines[-1].wall:.1f} s, scan: {scans[-1].wall:.1f} s")

    def times(costs: list[Cost]) -> list[str]:
        return [f"{middle(costs, field):.1f} s" for field in ("wall", "cpu")]

    print_table(
        ["Work", "Wall", "CPU", "Wall / baseline", "CPU / baseline", "driftd's CPU", "driftd's peak memory"],
        [
            ["Baseline", *times(baselines), "1.00", "1.00", "", ""],
            [
                "Repeat scan",
                *times(scans),
                target(ratio(scans, baselines, "wall"), 1.1),
                f"{ratio(scans, baselines, 'cpu'):.2f}",
                f"{middle(scans, 'own_cpu'):.2f} s",
                target(middle(scans, "own_megabytes"), 100, "{:.0f} MB"),
            ],
            [
                "First scan (one run)",
                *times([first]),
                *(f"{middle([first], field) / middle(baselines, field):.2f}" for field in ("wall", "cpu")),
                f"{first.own_cpu:.2f} s",
                f"{first.own_megabytes:.0f} MB",
            ],
        ],
    )
