"""Changes the shop behind the engine's back, or reads it. Runs against moto.

usage: edit.py drift | look
"""

import json
import os
import sys
from typing import Any

import boto3

LOG_GROUP = "arn:aws:logs:us-east-1:123456789012:log-group:shop-app"


def client(service: str) -> Any:
    return boto3.client(service, endpoint_url=os.environ["AWS_ENDPOINT_URL"])


def web_group() -> Any:
    named = [{"Name": "group-name", "Values": ["shop-web"]}]
    return client("ec2").describe_security_groups(Filters=named)["SecurityGroups"][0]


def drift() -> None:
    client("logs").tag_resource(resourceArn=LOG_GROUP, tags={"Owner": "alice"})
    print("Someone edits a tag in the console.")
    ssh = {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}
    client("ec2").authorize_security_group_ingress(GroupId=web_group()["GroupId"], IpPermissions=[ssh])
    print("Someone else opens port 22 to the world.")
    client("autoscaling").set_desired_capacity(AutoScalingGroupName="shop-web", DesiredCapacity=4)
    print("The autoscaler adds two servers.")


def look() -> None:
    (servers,) = client("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"]
    cloud = {
        "owner_tag": client("logs").list_tags_for_resource(resourceArn=LOG_GROUP)["tags"]["Owner"],
        "open_ports": sorted(rule["FromPort"] for rule in web_group()["IpPermissions"]),
        "servers": servers["DesiredCapacity"],
        "queues": client("sqs").list_queues(QueueNamePrefix="shop").get("QueueUrls", []),
    }
    print(json.dumps(cloud))


{"drift": drift, "look": look}[sys.argv[1]]()
