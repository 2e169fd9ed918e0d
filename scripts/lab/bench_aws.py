"""Scans of 81 AWS resources, in a new process and in a daemon, and the time to an alert."""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

from cloudtrail import client, group_id
from harness import Lab, open_lab
from measuring import (
    EVERY_SECOND,
    NEVER,
    Cost,
    Daemon,
    SteppedDaemon,
    baseline,
    middle,
    print_table,
    progress,
    ratio,
    stack,
    target,
    timed,
    web_server,
)

EDGE = "aws_security_group.edge"
SERVICES = 11
BASELINE = "Baseline"
TARGETED = "Baseline, one security group"
REPEAT = "Repeat scan, new process"
IN_DAEMON = "Repeat scan in a daemon"
SUBGRAPH = "One security group in a daemon"
MOST_TIME = {REPEAT: 0.5, IN_DAEMON: 0.3, SUBGRAPH: 0.12}
MOST_CALLS = {REPEAT: 1.05, IN_DAEMON: 1.05, SUBGRAPH: 0.05}


def watching_only(pattern: str) -> str:
    subgraph = f'[[stack.subgraph]]\nname = "edge"\nmatch = ["{pattern}"]\nschedule = "{EVERY_SECOND}"\n'
    return f'schedule = "{NEVER}"\n{subgraph}'


def deploy(lab: Lab) -> None:
    progress("deploying 81 resources")
    lab.copy("benchmark/aws")
    lab.run(lab.engine, "init")
    lab.run(lab.engine, "apply", "-auto-approve", "-parallelism=40")


def open_port(lab: Lab, service: int, port: int) -> Callable[[], Any]:
    """Opens it to the world, by hand, and returns the way to close it."""
    ec2, group = client(lab, "ec2"), group_id(lab, f"service-{service % SERVICES}")
    rule = {"IpProtocol": "tcp", "FromPort": port, "ToPort": port, "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}
    ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=[rule])
    return partial(ec2.revoke_security_group_ingress, GroupId=group, IpPermissions=[rule])


def scan_costs(lab: Lab, driftd: str, runs: int) -> dict[str, list[Cost]]:
    costs: dict[str, list[Cost]] = defaultdict(list)

    def record(work: str, run: Callable[[], Cost]) -> None:
        def calls() -> int:
            return (lab.folder / "moto_server.log").read_text().count(" HTTP/1.1")

        before, cost = calls(), run()
        cost.calls = calls() - before
        costs[work].append(cost)
        progress(f"  {work}: {cost.wall:.2f} s")

    whole = SteppedDaemon(lab, driftd, "whole", f'schedule = "{EVERY_SECOND}"\n')
    edge = SteppedDaemon(lab, driftd, "edge", watching_only(EDGE))
    whole.scan()
    edge.scan()
    for run in range(runs):
        scan = partial(timed, lab, driftd, "scan", ".", "--data-dir", str(lab.folder / f"data-{run}"))
        record("First scan", scan)
        record(REPEAT, scan)
        record(BASELINE, partial(baseline, lab))
        record(IN_DAEMON, whole.scan)
        record(SUBGRAPH, edge.scan)
        record(TARGETED, partial(baseline, lab, f"-target={EDGE}"))
        if run == 0:
            record("Repeat scan, `--no-fast-path` (one run)", partial(scan, "--no-fast-path"))
        record("Plain `plan`", partial(timed, lab, lab.engine, "plan", "-lock=false"))
        close_port = open_port(lab, 0, 22)
        record("Scan with new drift", partial(scan, exits=2))
        record("Scan with the same drift again", partial(scan, exits=2))
        close_port()
    whole.stop()
    edge.stop()
    return costs


def seconds_to_alert(lab: Lab, driftd: str, runs: int) -> float:
    arrivals: list[tuple[float, bytes]] = []

    def receive(_path: str, body: bytes) -> bytes:
        arrivals.append((time.monotonic(), body))
        return b"ok"

    with web_server(receive) as url:
        channel = f'[[channel]]\nname = "oncall"\nkind = "slack"\nwebhook_url = "{url}/hook"\n'
        config = stack("alerts", lab.root, lab.engine) + watching_only("*aws_security_group.*") + channel
        daemon = Daemon(lab, driftd, "alerts", config)
        daemon.wait_for_scans(2)

        def one_edit(run: int) -> float:
            port = 50022 + run
            close_port, edited = open_port(lab, run, port), time.monotonic()

            def alerts() -> list[float]:
                return [at for at, body in arrivals if str(port).encode() in body]

            daemon.wait_until("the alert", lambda: bool(alerts()))
            close_port()
            daemon.wait_for_scans(daemon.scans + 2)
            return alerts()[0] - edited

        delays = [one_edit(run) for run in range(runs)]
        daemon.stop()
    return median(delays)


def measure(driftd: str, runs: int) -> None:
    with open_lab("tofu") as lab:
        deploy(lab)
        costs = scan_costs(lab, driftd, runs)
        delay = seconds_to_alert(lab, driftd, runs)

    def row(work: str) -> list[str]:
        own, base = costs[work], costs[TARGETED if work in (SUBGRAPH, TARGETED) else BASELINE]
        times, calls = ratio(own, base, "wall"), ratio(own, costs[BASELINE], "calls")
        return [
            work,
            f"{middle(own, 'wall'):.2f} s",
            f"{middle(own, 'cpu'):.2f} s",
            f"{middle(own, 'calls'):.0f}",
            target(times, MOST_TIME[work]) if work in MOST_TIME else f"{times:.2f}",
            f"{ratio(own, base, 'cpu'):.2f}",
            target(calls, MOST_CALLS[work]) if work in MOST_CALLS else f"{calls:.2f}",
        ]

    order = dict.fromkeys([BASELINE, REPEAT, IN_DAEMON, TARGETED, SUBGRAPH, *costs])
    head = ["Work", "Wall", "CPU", "API calls", "Wall / baseline", "CPU / baseline", "Calls / whole baseline"]
    print_table(head, map(row, order))
    print(
        f"\nFrom opening a port by hand to its alert, with 12 security groups due every second: {delay:.1f} s."
    )
