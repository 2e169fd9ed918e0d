"""Changes the estate behind the engine's back, or reads it. Runs against moto.

usage: edit.py drift | look
"""

import json
import os
import sys

import boto3

logs, ec2, dynamodb = (
    boto3.client(name, endpoint_url=os.environ["AWS_ENDPOINT_URL"]) for name in ("logs", "ec2", "dynamodb")
)
OURS = [{"Name": "group-name", "Values": ["inline", "separate"]}]
EDITS = {
    "default_tag": {"Env": "hand"},
    "partly_ignored": {"A": "hand", "X": "hand"},
    "added_key": {"B": "hand"},
}


def drift() -> None:
    for group in logs.describe_log_groups()["logGroups"]:
        name = group["logGroupName"]
        logs.tag_log_group(logGroupName=name, tags=EDITS.get(name, {"A": "hand"}))
    ssh = {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}
    for group in ec2.describe_security_groups(Filters=OURS)["SecurityGroups"]:
        ec2.authorize_security_group_ingress(GroupId=group["GroupId"], IpPermissions=[ssh])
    dynamodb.put_item(TableName="orders", Item={"id": {"S": "row-1"}})


def look() -> None:
    log_groups = {group["logGroupName"]: group for group in logs.describe_log_groups()["logGroups"]}
    cloud = {
        "tags": {name: logs.list_tags_log_group(logGroupName=name)["tags"] for name in log_groups},
        "retention": log_groups["pending_retention"]["retentionInDays"],
        "rows": dynamodb.scan(TableName="orders")["Count"],
        "ports": {
            group["GroupName"]: sorted(rule["FromPort"] for rule in group["IpPermissions"])
            for group in ec2.describe_security_groups(Filters=OURS)["SecurityGroups"]
        },
    }
    print(json.dumps(cloud))


{"drift": drift, "look": look}[sys.argv[1]]()
