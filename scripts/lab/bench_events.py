"""The time from an audit event to its named alert, on the 81 AWS resources."""

import sys
import time
from statistics import median

from bench_aws import SERVICES, deploy, open_port
from cloudtrail import PERSON, EventQueue, group_id
from harness import Lab, open_lab
from measuring import NEVER, Daemon, print_table, progress, script, stack, target, web_server

MOST_SECONDS = 3.0


def engine_runs(lab: Lab, since: float, until: float) -> list[tuple[float, str]]:
    """When each began, after `since`, and its command."""
    runs = []
    for line in (lab.folder / "engine.log").read_text().splitlines():
        began, command, *flags = line.split()
        modes = {flag.partition("=")[0] if "replace" in flag else flag for flag in flags}
        shown = sorted(modes & {"-refresh-only", "-refresh=false", "-replace", "schema"})
        if since <= float(began) <= until:
            runs.append((float(began) - since, " ".join([command, *shown])))
    return runs


def measure(driftd: str, runs: int) -> None:
    arrivals: list[tuple[float, bytes]] = []

    def receive(_path: str, body: bytes) -> bytes:
        arrivals.append((time.time(), body))
        return b"ok"

    with open_lab("tofu") as lab, web_server(receive) as url:
        deploy(lab)
        queue = EventQueue(lab)
        logging = f'echo "$(date +%s.%N) $*" >>"{lab.folder}/engine.log"\nexec {lab.engine} "$@"'
        watched = stack("events", lab.root, script(lab.folder / "engine", logging))
        channel = f'[[channel]]\nname = "oncall"\nkind = "slack"\nwebhook_url = "{url}/hook"\n'
        daemon = Daemon(lab, driftd, "events", f'{watched}schedule = "{NEVER}"\n{channel}{queue.config}')
        daemon.wait_for_scans(1)

        def one_edit(run: int) -> tuple[float, float]:
            """When the event was sent, and when its alert came. The port stays open."""
            port, group = 50022 + run, group_id(lab, f"service-{run % SERVICES}")
            open_port(lab, run, port)
            scans, sent = daemon.scans, time.time()
            queue.report_opened_port(group, port)

            def alerts() -> list[tuple[float, bytes]]:
                return [(at, body) for at, body in arrivals if str(port).encode() in body]

            daemon.wait_until("the alert", lambda: bool(alerts()))
            daemon.wait_for_scans(scans + 1)
            came, body = alerts()[0]
            if PERSON.encode() not in body:
                sys.exit(f"the alert does not name {PERSON}: {body.decode()}")
            progress(f"  from the event to its alert: {came - sent:.2f} s")
            return sent, came

        spans = sorted(map(one_edit, range(runs)), key=lambda span: span[1] - span[0])
        daemon.stop()
        sent, came = spans[len(spans) // 2]
        steps = [(began, f"`{command}`") for began, command in engine_runs(lab, sent, came)]

    delays = [came - sent for sent, came in spans]
    print(f"From sending the event to its named alert: {target(median(delays), MOST_SECONDS, '{:.1f} s')}.")
    print(f"The slowest of {runs} took {delays[-1]:.1f} s. The middle one had {len(steps)} engine runs:\n")
    rows = [*steps, (came - sent, "The alert arrives")]
    print_table(["Step", "Begins after"], ([step, f"{began:.2f} s"] for began, step in rows))
