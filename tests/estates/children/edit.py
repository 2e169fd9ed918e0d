"""What happens to the estate outside the engine. Run in its root module, against moto.

usage: edit.py prepare|use|add
"""

import json
import sys
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

import boto3

ACCOUNT = "123456789012"
TOPIC = f"arn:aws:sns:us-east-1:{ACCOUNT}:orders"
SECRET = "hunter2-in-the-cloud"


@cache
def aws(service: str) -> Any:
    return boto3.client(service)


def add_record(name: str, kind: str, value: str, **more: Any) -> None:
    zone = aws("route53").list_hosted_zones()["HostedZones"][0]["Id"]
    record = {"Name": f"{name}.example.com", "Type": kind, "TTL": 60, "ResourceRecords": [{"Value": value}]}
    change = {"Action": "CREATE", "ResourceRecordSet": record | more}
    aws("route53").change_resource_record_sets(HostedZoneId=zone, ChangeBatch={"Changes": [change]})


def grant(grantee: str) -> None:
    key = aws("kms").list_keys()["Keys"][0]["KeyId"]
    aws("kms").create_grant(KeyId=key, GranteePrincipal=grantee, Operations=["Decrypt"])


def prepare() -> None:
    with zipfile.ZipFile("function.zip", "w") as archive:
        archive.writestr("index.py", "def handle(event, context): pass")
    aws("iam").create_group(GroupName="outside")
    subnets = [subnet["SubnetId"] for subnet in aws("ec2").describe_subnets()["Subnets"][:2]]
    arn = aws("elbv2").create_load_balancer(Name="web", Subnets=subnets)["LoadBalancers"][0][
        "LoadBalancerArn"
    ]
    Path("balancer.auto.tfvars.json").write_text(json.dumps({"balancer": {"arn": arn, "subnets": subnets}}))


def use() -> None:
    """What services and controllers add. The records fill more than one page."""
    for number in range(160):
        add_record(f"app{number}", "CNAME", "lb.example.net")
        add_record(f"cname-app{number}", "TXT", '"heritage=external-dns,external-dns/owner=prod"')
    add_record("_" + "0a" * 16, "CNAME", "_1b.zzz.acm-validations.aws.")
    grant("rds.us-east-1.amazonaws.com")
    grant(f"arn:aws:sts::{ACCOUNT}:assumed-role/aws:ec2-infrastructure/i-1")
    chat = "https://global.sns-api.chatbot.amazonaws.com"
    aws("sns").subscribe(TopicArn=TOPIC, Protocol="https", Endpoint=chat)


def add() -> None:
    add_to_identities()
    add_to_the_load_balancer()
    add_record("www", "A", "203.0.113.66")
    add_record(r"\052.any", "TXT", '"by hand"')
    add_record("api", "A", "203.0.113.66", SetIdentifier="green", Weight=9)
    aws("lambda").add_permission(
        FunctionName="api", StatementId="anybody", Action="lambda:InvokeFunction", Principal="*"
    )
    aws("lambda").create_function_url_config(FunctionName="api", AuthType="NONE")
    aws("lambda").create_alias(FunctionName="api", Name="test", FunctionVersion="$LATEST")
    hook = f"https://me:{SECRET}@example.net/{SECRET}"
    aws("sns").subscribe(TopicArn=TOPIC, Protocol="https", Endpoint=hook)
    bus = "arn:aws:events:us-east-1:999999999999:event-bus/default"
    aws("events").put_targets(Rule="nightly", Targets=[{"Id": "out", "Arn": bus, "Input": f'"{SECRET}"'}])
    grant("arn:aws:iam::999999999999:root")


def add_to_identities() -> None:
    iam = aws("iam")
    statement = {"Effect": "Allow", "Action": "*", "Resource": "*"}
    everything = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    admin = iam.create_policy(PolicyName="admin", PolicyDocument=everything)["Policy"]["Arn"]
    for user in ("ci", "strict"):
        iam.attach_user_policy(UserName=user, PolicyArn=admin)
    iam.attach_group_policy(GroupName="ops", PolicyArn=admin)
    iam.put_user_policy(UserName="ci", PolicyName="mine", PolicyDocument=everything)
    iam.put_group_policy(GroupName="ops", PolicyName="ours", PolicyDocument=everything)
    for user, group in (("ci", "ops"), ("ci", "outside"), ("strict", "strict")):
        iam.add_user_to_group(UserName=user, GroupName=group)
    iam.create_access_key(UserName="ci")
    iam.create_login_profile(UserName="ci", Password=SECRET)


def add_to_the_load_balancer() -> None:
    elb = aws("elbv2")
    balancer = elb.describe_load_balancers()["LoadBalancers"][0]["LoadBalancerArn"]
    listeners = elb.describe_listeners(LoadBalancerArn=balancer)["Listeners"]
    away = {"Type": "redirect", "RedirectConfig": {"Host": "example.net", "StatusCode": "HTTP_302"}}
    header = {"Field": "http-header", "HttpHeaderConfig": {"HttpHeaderName": "X-Key", "Values": [SECRET]}}
    elb.create_rule(
        ListenerArn=next(listener["ListenerArn"] for listener in listeners if listener["Port"] == 80),
        Priority=1,
        Conditions=[header],
        Actions=[away],
    )
    elb.create_listener(LoadBalancerArn=balancer, Port=8080, Protocol="HTTP", DefaultActions=[away])


{"prepare": prepare, "use": use, "add": add}[sys.argv[1]]()
