"""driftd's own time and memory at 2,850 and 28,500 resources, on recorded plans."""

from light import CELL_SIZE, open_light
from measuring import Cost, middle, print_table, progress, ratio, target, timed

SMALL, LARGE = 150, 1500


def measure(driftd: str, runs: int) -> None:
    repeats: dict[int, list[Cost]] = {SMALL: [], LARGE: []}
    with open_light() as light:
        lab = light.lab
        engines, states = {}, {}
        state = lab.root / "terraform.tfstate"
        for cells in repeats:
            light.grow(cells)
            engines[cells], states[cells] = light.replaying_engine(cells), state.read_bytes()

        def scan(cells: int) -> Cost:
            state.write_bytes(states[cells])
            data = str(lab.folder / f"data-{cells}")
            cost = timed(lab, driftd, "scan", ".", "--engine", engines[cells], "--data-dir", data)
            progress(f"  {cells * CELL_SIZE:,} resources: {cost.wall:.2f} s")
            return cost

        firsts = {cells: scan(cells) for cells in repeats}
        for _ in range(runs):
            for cells, costs in repeats.items():
                costs.append(scan(cells))

    def row(work: str, cells: int, costs: list[Cost], smaller: list[Cost]) -> list[str]:
        growth, memory = ratio(costs, smaller, "own_cpu"), middle(costs, "own_megabytes")
        has_target = costs is repeats[LARGE]
        return [
            work,
            f"{cells * CELL_SIZE:,}",
            f"{middle(costs, 'wall'):.2f} s",
            f"{middle(costs, 'own_cpu'):.2f} s",
            target(growth, 12, "{:.1f}") if has_target else f"{growth:.1f}",
            target(memory, 500, "{:.0f} MB") if has_target else f"{memory:.0f} MB",
        ]

    print_table(
        ["Work", "Resources", "Wall", "driftd's CPU", "CPU / that at 2,850", "driftd's peak memory"],
        [row("Repeat scan", cells, costs, repeats[SMALL]) for cells, costs in repeats.items()]
        + [row("First scan (one run)", cells, [cost], [firsts[SMALL]]) for cells, cost in firsts.items()],
    )
