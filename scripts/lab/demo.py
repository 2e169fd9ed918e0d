"""Deploys a small estate to a mock AWS, lets four things happen to it, and shows what driftd does about each."""

import argparse
import json
import secrets
import subprocess
import sys
import textwrap
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from cloudtrail import PERSON, EventQueue, group_id
from harness import Lab, build_driftd, free_port, open_lab
from measuring import Daemon

CONFIG = """
[[stack]]
name = "shop"
path = "infra"
schedule = "@yearly"

[[stack.subgraph]]
name = "edge"
match = ["aws_security_group.*"]

[revert]
auto = true

[[channel]]
name = "oncall"
kind = "slack"
webhook_url = "{webhook}"
min_severity = "high"

[[channel]]
name = "team"
kind = "email"
smtp_url = "smtp://127.0.0.1:{smtp}"
from = "driftd@example.com"
to = ["platform@example.com"]
"""

SERVER = """
[server]
listen = "127.0.0.1:{port}"
url = "http://127.0.0.1:{port}"

[[token]]
name = "demo"
secret = "{token}"
role = "operate"
"""


def heading(text: str) -> None:
    print(f"\n\033[1m== {text}\033[0m" if sys.stdout.isatty() else f"\n== {text}", flush=True)


def quote(text: str) -> None:
    print(textwrap.indent(text.strip(), "  | ", lambda _: True), end="\n\n", flush=True)


def start_slack(lab: Lab, inbox: list[Any]) -> str:
    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            inbox.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"ok")

        def log_message(self, format: str, *args: Any) -> None:
            """Keeps the request log out of the demo's output."""

    server = HTTPServer(("127.0.0.1", 0), Webhook)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    lab.cleanup.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}/services/demo"


def slack_texts(block: Any) -> Iterator[str]:
    if isinstance(block, dict) and block.get("type") in {"rich_text_section", "rich_text_preformatted"}:
        yield "".join(element["text"] for element in block["elements"])
    elif isinstance(block, dict) and isinstance(block.get("text"), str):
        yield block["text"].replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    elif isinstance(block, dict | list):
        for part in block.values() if isinstance(block, dict) else block:
            yield from slack_texts(part)


def start_mail(lab: Lab) -> tuple[int, int]:
    smtp, api = free_port(), free_port()
    addresses = ["--smtp", f"127.0.0.1:{smtp}", "--listen", f"127.0.0.1:{api}"]
    offline = ["--disable-version-check", "--smtp-disable-rdns"]
    lab.serve(api, "mailpit", "--database", str(lab.folder / "mail.db"), *addresses, *offline)
    return smtp, api


def emails(api: int) -> list[Any]:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(path: str) -> Any:
        with direct.open(f"http://127.0.0.1:{api}/api/v1/{path}") as answer:
            return json.load(answer)

    return [get(f"message/{summary['ID']}") for summary in reversed(get("messages")["messages"])]


def scan(lab: Lab, driftd: str, expected_exit: int) -> None:
    command = [driftd, "scan", "--config", "driftd.toml", "--data-dir", "data"]
    code = subprocess.run(command, cwd=lab.folder, env=lab.env, check=False).returncode
    if code != expected_exit:
        sys.exit(f"driftd scan exited {code}, not {expected_exit}")


def show_cloud(lab: Lab) -> None:
    for fact, value in json.loads(lab.edit("story", "look")).items():
        print(f"  {fact.replace('_', ' ')}: {json.dumps(value)}")


def play(lab: Lab, driftd: str) -> None:
    slack: list[Any] = []
    smtp, mail_api = start_mail(lab)
    queue = EventQueue(lab)
    config = CONFIG.format(webhook=start_slack(lab, slack), smtp=smtp) + queue.config
    (lab.folder / "driftd.toml").write_text(config)

    heading("Deploying tests/estates/story with OpenTofu, to a mock AWS on this machine")
    lab.copy("story/deployed")
    lab.deploy()
    show_cloud(lab)

    heading("driftd run: nothing has been touched, and it waits for CloudTrail's events")
    daemon = Daemon(lab, driftd, "data", config)
    daemon.wait_for_scans(1)

    heading("Meanwhile")
    print(lab.edit("story", "drift"), end="")
    print("The mock AWS has no CloudTrail, so the demo sends the port's event to the queue itself.\n")
    show_cloud(lab)
    group, sent = group_id(lab, "shop-web"), time.monotonic()
    queue.report_opened_port(group, 22)
    daemon.wait_until("the alert", lambda: bool(slack))

    heading(f"Slack, which takes high severity only, {time.monotonic() - sent:.1f} s after the event")
    alert = "\n".join(slack_texts(slack[0].get("blocks") or slack[0]))
    quote(alert)
    if PERSON not in alert:
        sys.exit("the alert names nobody")
    daemon.wait_for_scans(2)
    daemon.stop()

    heading("A queue is merged, and not deployed yet. driftd scan then looks at everything")
    lab.copy("story/merged")
    scan(lab, driftd, expected_exit=2)

    heading("Email")
    mail = emails(mail_api)
    for email in mail:
        quote(f"Subject: {email['Subject']}\n\n{email['Text']}".replace("\r", ""))
    if not mail:
        sys.exit("an alert did not arrive")

    heading("The cloud now: the tag is back, the port waits for a person, the autoscaler is left alone")
    show_cloud(lab)


def show_pages(lab: Lab, driftd: str) -> None:
    port, token = free_port(), secrets.token_hex(16)
    config = lab.folder / "driftd.toml"
    config.write_text(config.read_text() + SERVER.format(port=port, token=token))
    lab.serve(port, driftd, "run", "--config", str(config), "--data-dir", str(lab.folder / "data"))
    heading("The pages are up, until Ctrl-C. Try reverting the open port")
    print(f"  http://127.0.0.1:{port}\n  token: {token}", flush=True)
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(3600)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--serve", action="store_true", help="then stay up, to show the pages")
    arguments = parser.parse_args()
    heading("Building driftd")
    program = build_driftd()
    with open_lab("tofu") as opened:
        play(opened, program)
        if arguments.serve:
            show_pages(opened, program)
