"""Packages the functions' code, or plays a day of everyday use."""

import sys
import zipfile
from pathlib import Path

import boto3


def package(name: str) -> bytes:
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("main.py", f"def handle(event, context): return {name!r}")
    return Path(name).read_bytes()


def use() -> None:
    for group in ("unset", "set"):
        boto3.client("autoscaling").execute_policy(AutoScalingGroupName=group, PolicyName=f"up-{group}")
    for function in ("shipped", "owned"):
        boto3.client("lambda").update_function_code(FunctionName=function, ZipFile=package("second.zip"))
    boto3.client("secretsmanager").put_secret_value(SecretId="api", SecretString="CANARY-real")
    boto3.client("logs").put_retention_policy(logGroupName="kept", retentionInDays=30)


if sys.argv[1] == "package":
    package("first.zip")
else:
    use()
