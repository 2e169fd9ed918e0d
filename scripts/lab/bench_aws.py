"""Scans of 81 AWS resources, in a new process and in a daemon, and the time to an alert."""

import sys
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
    NO_DIRECT_READS,
    AskedDaemon,
    Cost,
    Daemon,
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
from provider_reads import ProviderReads

EDGE = "aws_security_group.edge"
GROUPS = "*aws_security_group.*"
SERVICES = 11
RESOURCES = 81
BASELINE = "Baseline"
TARGETED = "Baseline, one security group"
READS = "The provider's reads alone"
REPEAT = "Repeat scan, new process"
QUIET = "Quiet scan in a daemon"
PROBED = "The same without direct reads"
QUIET_GROUP = "One security group, quiet, in a daemon"
PROBED_GROUP = "The same group without direct reads"
ONE_GROUP = (TARGETED, QUIET_GROUP, PROBED_GROUP)
MOST_TIME = {REPEAT: 0.5, QUIET: 0.12, PROBED: 0.3, QUIET_GROUP: 0.02, PROBED_GROUP: 0.12}
MOST_CALLS = {REPEAT: 1.05, QUIET: 1.0, PROBED: 1.05, QUIET_GROUP: 1.0, PROBED_GROUP: 1.05}
MOST_OVER_READS = 1.2


def watching_only(pattern: str, schedule: str = EVERY_SECOND) -> str:
    subgraph = f'[[stack.subgraph]]\nname = "edge"\nmatch = ["{pattern}"]\nschedule = "{schedule}"\n'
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


def api_calls(lab: Lab) -> int:
    return (lab.folder / "moto_server.log").read_bytes().count(b" HTTP/1.1")


def scan_costs(lab: Lab, driftd: str, runs: int) -> dict[str, list[Cost]]:
    costs: dict[str, list[Cost]] = defaultdict(list)

    def record(work: str, run: Callable[[], Cost]) -> None:
        before, cost = api_calls(lab), run()
        cost.calls = api_calls(lab) - before
        costs[work].append(cost)
        progress(f"  {work}: {cost.wall:.2f} s")

    provider = ProviderReads(lab, "aws")
    if len(provider.reads) != RESOURCES:
        sys.exit(f"the engine read {len(provider.reads)} resources, not {RESOURCES}")
    config = stack("aws", lab.root, lab.engine) + watching_only(EDGE, NEVER)
    direct = AskedDaemon(lab, driftd, "direct", config)
    probing = AskedDaemon(lab, driftd, "probing", config + NO_DIRECT_READS)
    for daemon in (direct, probing):
        daemon.scan("aws")
    provider.read_all()
    for run in range(runs):
        scan = partial(timed, lab, driftd, "scan", ".", "--data-dir", str(lab.folder / f"data-{run}"))
        record("First scan", scan)
        record(REPEAT, scan)
        record(BASELINE, partial(baseline, lab))
        record(READS, provider.read_all)
        record(QUIET, partial(direct.quiet_scan, "aws"))
        record(PROBED, partial(probing.scan, "aws"))
        record(QUIET_GROUP, partial(direct.quiet_scan, "aws", "edge"))
        record(PROBED_GROUP, partial(probing.scan, "aws", "edge"))
        record(TARGETED, partial(baseline, lab, f"-target={EDGE}"))
        if run == 0:
            record("Repeat scan, `--no-fast-path` (one run)", partial(scan, "--no-fast-path"))
        record("Plain `plan`", partial(timed, lab, lab.engine, "plan", "-lock=false"))
        close_port = open_port(lab, 0, 22)
        record("Scan with new drift", partial(scan, exits=2))
        record("Scan with the same drift again", partial(scan, exits=2))
        close_port()
    direct.stop()
    probing.stop()
    return costs


def seconds_to_alert(lab: Lab, driftd: str, runs: int) -> float:
    arrivals: list[tuple[float, bytes]] = []

    def receive(_path: str, body: bytes) -> bytes:
        arrivals.append((time.monotonic(), body))
        return b"ok"

    with web_server(receive) as url:
        channel = f'[[channel]]\nname = "oncall"\nkind = "slack"\nwebhook_url = "{url}/hook"\n'
        config = stack("alerts", lab.root, lab.engine) + watching_only(GROUPS) + channel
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
        own, base = costs[work], costs[TARGETED if work in ONE_GROUP else BASELINE]
        times, calls = ratio(own, base, "wall"), ratio(own, base, "calls")
        return [
            work,
            f"{middle(own, 'wall'):.2f} s",
            f"{middle(own, 'cpu'):.2f} s",
            f"{middle(own, 'calls'):.0f}",
            target(times, MOST_TIME[work], "{:.3f}") if work in MOST_TIME else f"{times:.3f}",
            f"{ratio(own, base, 'cpu'):.3f}",
            target(calls, MOST_CALLS[work]) if work in MOST_CALLS else f"{calls:.2f}",
        ]

    order = dict.fromkeys([BASELINE, READS, QUIET, PROBED, REPEAT, *ONE_GROUP, *costs])
    head = ["Work", "Wall", "CPU", "API calls", "Wall / baseline", "CPU / baseline", "Calls / baseline"]
    print_table(head, map(row, order))
    over_reads = target(ratio(costs[QUIET], costs[READS], "wall"), MOST_OVER_READS)
    print(f"\nThe quiet scan's wall time over that of the provider's reads alone: {over_reads}.")
    print(
        f"\nFrom opening a port by hand to its alert, with 12 security groups due every second: {delay:.1f} s."
    )
