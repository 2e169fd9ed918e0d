"""Stands in for CloudTrail and EventBridge, which report each call to a queue. The mock AWS records none."""

import json
import uuid
from datetime import UTC, datetime
from typing import Any

import boto3
from harness import Lab

ACCOUNT = "123456789012"
PERSON = "oncall@example.com"
ROLE = "AWSReservedSSO_Admin_0123456789abcdef"


def client(lab: Lab, service: str) -> Any:
    return boto3.client(
        service,
        endpoint_url=lab.env["AWS_ENDPOINT_URL"],
        region_name=lab.env["AWS_REGION"],
        aws_access_key_id=lab.env["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=lab.env["AWS_SECRET_ACCESS_KEY"],
    )


def group_id(lab: Lab, name: str) -> str:
    named = [{"Name": "group-name", "Values": [name]}]
    (group,) = client(lab, "ec2").describe_security_groups(Filters=named)["SecurityGroups"]
    return str(group["GroupId"])


class EventQueue:
    def __init__(self, lab: Lab) -> None:
        self.sqs = client(lab, "sqs")
        self.region = lab.env["AWS_REGION"]
        self.url = self.sqs.create_queue(QueueName="driftd")["QueueUrl"]
        self.config = f'[[events]]\nkind = "sqs"\nqueue_url = "{self.url}"\n'

    def report_opened_port(self, group: str, port: int) -> None:
        """As opened to the world by PERSON, from the console."""
        world = {"items": [{"cidrIp": "0.0.0.0/0"}]}
        rule = {"ipProtocol": "tcp", "fromPort": port, "toPort": port, "ipRanges": world}
        record = {
            "eventVersion": "1.09",
            "eventID": str(uuid.uuid4()),
            "eventTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "eventSource": "ec2.amazonaws.com",
            "eventName": "AuthorizeSecurityGroupIngress",
            "awsRegion": self.region,
            "recipientAccountId": ACCOUNT,
            "readOnly": False,
            "userAgent": "AWS Internal",
            "sessionCredentialFromConsole": "true",
            "userIdentity": {
                "type": "AssumedRole",
                "arn": f"arn:aws:sts::{ACCOUNT}:assumed-role/{ROLE}/{PERSON}",
                "sessionContext": {"sessionIssuer": {"type": "Role", "userName": ROLE}},
            },
            "requestParameters": {"groupId": group, "ipPermissions": {"items": [rule]}},
        }
        event = {"detail-type": "AWS API Call via CloudTrail", "source": "aws.ec2", "detail": record}
        self.sqs.send_message(QueueUrl=self.url, MessageBody=json.dumps(event))
