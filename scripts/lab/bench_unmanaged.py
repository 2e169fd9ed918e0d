"""driftd's own memory while it lists 50,000 unmanaged objects."""

import json
import sys
import urllib.request
from urllib.parse import parse_qsl

from harness import Lab, open_lab
from measuring import Cost, middle, print_table, progress, target, timed, web_server

ACCOUNT = "123456789012"
PAGE = 1000
VOLUMES, GROUPS = 35_000, 15_000
TYPES = "aws_ebs_volume,aws_security_group"
ESTATE = 'resource "aws_iam_user" "deployer" { name = "deployer" }\n'


def tags(number: int) -> str:
    pairs = {"Name": f"made-by-hand-{number}", "Team": f"team-{number % 40}", "Purpose": "a benchmark"}
    items = "".join(f"<item><key>{key}</key><value>{value}</value></item>" for key, value in pairs.items())
    return f"<tagSet>{items}</tagSet>"


def volume(number: int) -> str:
    return (
        f"<volumeId>vol-{number:017x}</volumeId><size>8</size><availabilityZone>us-east-1a</availabilityZone>"
        "<status>available</status><createTime>2026-01-01T00:00:00.000Z</createTime><volumeType>gp3</volumeType>"
        f"<encrypted>true</encrypted>{tags(number)}"
    )


def group(number: int) -> str:
    rules = "".join(
        f"<item><ipProtocol>tcp</ipProtocol><fromPort>{port}</fromPort><toPort>{port}</toPort>"
        "<ipRanges><item><cidrIp>10.0.0.0/8</cidrIp></item></ipRanges></item>"
        for port in (22, 443)
    )
    return (
        f"<ownerId>{ACCOUNT}</ownerId><groupId>sg-{number:017x}</groupId><groupName>group-{number}</groupName>"
        f"<groupDescription>By hand</groupDescription><vpcId>vpc-1</vpcId><ipPermissions>{rules}</ipPermissions>"
        f"{tags(number)}"
    )


class Cloud:
    """Makes up EC2's two long lists, which moto would take minutes over, and passes other calls on to it."""

    def __init__(self, moto: str) -> None:
        self.moto = moto
        self.volumes = VOLUMES

    def answer(self, _path: str, body: bytes) -> bytes:
        call = dict(parse_qsl(body.decode()))
        action = call["Action"]
        lists = {
            "DescribeVolumes": ("volumeSet", volume, self.volumes),
            "DescribeSecurityGroups": ("securityGroupInfo", group, GROUPS),
        }
        if action not in lists:
            # Moto tells the service from the signature, which it does not check.
            signed = "AWS4-HMAC-SHA256 Credential=testing/20260101/us-east-1/ec2/aws4_request"
            request = urllib.request.Request(self.moto, body, {"Authorization": signed})
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
                return bytes(response.read())
        name, describe, count = lists[action]
        first = int(call.get("NextToken", 0))
        # The provider reads each group again, by its ID.
        if one := call.get("GroupId.1"):
            first = int(one.removeprefix("sg-"), 16)
            count = first + 1
        items = "".join(
            f"<item>{describe(number)}</item>" for number in range(first, min(first + PAGE, count))
        )
        token = f"<nextToken>{first + PAGE}</nextToken>" if first + PAGE < count else ""
        return f"<{action}Response><{name}>{items}</{name}>{token}</{action}Response>".encode()


def run(lab: Lab, driftd: str, objects: int) -> Cost:
    """Refuses a run that did not report every object."""
    report = lab.folder / "report.json"
    command = [
        driftd,
        "unmanaged",
        ".",
        "--data-dir",
        str(lab.folder / "data"),
        "--type",
        TYPES,
        "--format",
        "json",
    ]
    cost = timed(lab, "sh", "-c", 'exec "$@" >"$0"', str(report), *command, exits=2)
    found = json.loads(report.read_text())
    if len(found["unmanaged"]) != objects or found["unchecked"]:
        sys.exit(
            f"it reported {len(found['unmanaged'])} of {objects} objects; unchecked: {found['unchecked']}"
        )
    progress(f"  {objects:,} objects: {cost.wall:.1f} s, {cost.own_megabytes:.0f} MB")
    return cost


def measure(driftd: str, runs: int) -> None:
    with open_lab("tofu") as lab:
        cloud = Cloud(lab.env["AWS_ENDPOINT_URL"])
        lab.env["AWS_ENDPOINT_URL_EC2"] = lab.cleanup.enter_context(web_server(cloud.answer))
        # Whatever is meant for another host ends here.
        dead_end = lab.cleanup.enter_context(web_server(lambda _path, _body: b""))
        lab.env |= {"http_proxy": dead_end, "https_proxy": dead_end, "no_proxy": "127.0.0.1,localhost"}
        (lab.root / "main.tf").write_text(ESTATE)
        lab.deploy()

        total = VOLUMES + GROUPS
        costs = {"First run (one run)": [run(lab, driftd, total)]}
        costs["Repeat run"] = [run(lab, driftd, total) for _ in range(runs)]
        cloud.volumes += PAGE
        costs[f"With {PAGE:,} new objects (one run)"] = [run(lab, driftd, total + PAGE)]

    print_table(
        ["Work", "Wall", "driftd's CPU", "driftd's peak memory"],
        [
            [
                work,
                f"{middle(measured, 'wall'):.1f} s",
                f"{middle(measured, 'own_cpu'):.1f} s",
                target(middle(measured, "own_megabytes"), 200, "{:.0f} MB"),
            ]
            for work, measured in costs.items()
        ],
    )
