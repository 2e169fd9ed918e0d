"""What people add by hand, and what the cloud then has. Run in the estate's root module, against moto.

usage: edit.py add|look
"""

import json
import sys
from functools import cache
from typing import Any

import boto3

EVERYTHING = {"Effect": "Allow", "Action": "*", "Resource": "*"}


@cache
def aws(service: str) -> Any:
    return boto3.client(service)


def partners_iam() -> Any:
    role = "arn:aws:iam::222222222222:role/deploy"
    keys = aws("sts").assume_role(RoleArn=role, RoleSessionName="edit")["Credentials"]
    return boto3.client(
        "iam",
        aws_access_key_id=keys["AccessKeyId"],
        aws_secret_access_key=keys["SecretAccessKey"],
        aws_session_token=keys["SessionToken"],
    )


def policy(*statements: dict[str, str]) -> str:
    return json.dumps({"Version": "2012-10-17", "Statement": statements})


def group() -> Any:
    named = [{"Name": "group-name", "Values": ["db"]}]
    return aws("ec2").describe_security_groups(Filters=named)["SecurityGroups"][0]


def table() -> Any:
    tables = aws("ec2").describe_route_tables()["RouteTables"]
    return next(own for own in tables if "198.51.100.0/24" in str(own["Routes"]))


def zone() -> Any:
    return aws("route53").list_hosted_zones()["HostedZones"][0]["Id"]


def add() -> None:
    ec2, iam = aws("ec2"), aws("iam")
    ec2.authorize_security_group_ingress(
        GroupId=group()["GroupId"], IpProtocol="tcp", FromPort=5432, ToPort=5432, CidrIp="0.0.0.0/0"
    )
    gateway = ec2.describe_internet_gateways()["InternetGateways"][0]["InternetGatewayId"]
    ec2.create_route(
        RouteTableId=table()["RouteTableId"], DestinationCidrBlock="0.0.0.0/0", GatewayId=gateway
    )
    admin = iam.create_policy(PolicyName="admin", PolicyDocument=policy(EVERYTHING))["Policy"]["Arn"]
    iam.attach_role_policy(RoleName="app", PolicyArn=admin)
    iam.put_role_policy(RoleName="app", PolicyName="mine", PolicyDocument=policy(EVERYTHING))
    iam.tag_role(RoleName="app", Tags=[{"Key": "Owner", "Value": "nobody"}])
    partners_iam().put_role_policy(RoleName="app", PolicyName="read", PolicyDocument=policy(EVERYTHING))
    iam.create_access_key(UserName="ci")
    public = EVERYTHING | {"Principal": "*", "Resource": "arn:aws:s3:::site/*"}
    aws("s3").put_bucket_policy(Bucket="site", Policy=policy(public))
    record = {"Name": "www.example.com", "Type": "TXT", "TTL": 60, "ResourceRecords": [{"Value": '"${x}"'}]}
    change = {"Action": "CREATE", "ResourceRecordSet": record}
    aws("route53").change_resource_record_sets(HostedZoneId=zone(), ChangeBatch={"Changes": [change]})


def bucket_policy() -> Any:
    try:
        return aws("s3").get_bucket_policy(Bucket="site")["Policy"]
    except aws("s3").exceptions.from_code("NoSuchBucketPolicy"):
        return None


def look() -> None:
    iam = aws("iam")
    records = aws("route53").list_resource_record_sets(HostedZoneId=zone())["ResourceRecordSets"]
    seen = {
        "sources": sorted(own["CidrIp"] for rule in group()["IpPermissions"] for own in rule["IpRanges"]),
        "routes": sorted(route["DestinationCidrBlock"] for route in table()["Routes"]),
        "attached": iam.list_attached_role_policies(RoleName="app")["AttachedPolicies"],
        "inline": iam.list_role_policies(RoleName="app")["PolicyNames"],
        "tags": iam.list_role_tags(RoleName="app")["Tags"],
        "partners": partners_iam().list_role_policies(RoleName="app")["PolicyNames"],
        "keys": [key["AccessKeyId"] for key in iam.list_access_keys(UserName="ci")["AccessKeyMetadata"]],
        "bucket_policy": bucket_policy(),
        "records": sorted(record["Type"] for record in records),
    }
    print(json.dumps(seen))


{"add": add, "look": look}[sys.argv[1]]()
