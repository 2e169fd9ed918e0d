"""What people do to the estate by hand. Run in its root module, against moto.

usage: edit.py add|look
"""

import json
import sys
from functools import cache
from typing import Any

import boto3

SECRET = "hunter2-in-the-cloud"
TOPIC = "arn:aws:sns:eu-west-1:123456789012:orders"
LAB = {"Key": "Env", "Value": "lab"}


@cache
def aws(service: str) -> Any:
    return boto3.client(service, region_name="eu-west-1" if service == "sns" else "us-east-1")


def policy(**statement: Any) -> str:
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]}, indent=2)


def zone() -> Any:
    return aws("route53").list_hosted_zones()["HostedZones"][0]["Id"]


def listener() -> Any:
    balancer = aws("elbv2").describe_load_balancers()["LoadBalancers"][0]["LoadBalancerArn"]
    return aws("elbv2").describe_listeners(LoadBalancerArn=balancer)["Listeners"][0]["ListenerArn"]


def add() -> None:
    add_children()
    add_objects()


def add_children() -> None:
    iam = aws("iam")
    admin = iam.create_policy(PolicyName="FullAccess", PolicyDocument=policy(Action="*", Resource="*"))
    iam.attach_user_policy(UserName="ci", PolicyArn=admin["Policy"]["Arn"])
    own_folder = policy(
        Action=["s3:GetObject", "s3:PutObject"], Resource="arn:aws:s3:::home/${aws:username}/*"
    )
    iam.put_user_policy(UserName="ci", PolicyName="debug", PolicyDocument=own_folder)
    iam.create_access_key(UserName="ci")
    iam.tag_user(UserName="ci", Tags=[{"Key": "Team", "Value": "platform"}])

    record = {"Name": "www.example.com", "Type": "A", "TTL": 60, "ResourceRecords": [{"Value": "192.0.2.7"}]}
    change = {"Action": "CREATE", "ResourceRecordSet": record}
    aws("route53").change_resource_record_sets(HostedZoneId=zone(), ChangeBatch={"Changes": [change]})

    text = 'Say "${this}" or %{ that },\nand $${more}.'
    answer = {"ContentType": "text/plain", "StatusCode": "503", "MessageBody": text}
    aws("elbv2").create_rule(
        ListenerArn=listener(),
        Priority=7,
        Conditions=[{"Field": "path-pattern", "PathPatternConfig": {"Values": ["/shop/*"]}}],
        Actions=[{"Type": "fixed-response", "FixedResponseConfig": answer}],
        Tags=[LAB],
    )
    aws("sns").subscribe(TopicArn=TOPIC, Protocol="https", Endpoint=f"https://me:{SECRET}@example.net/hook")


def add_objects() -> None:
    ec2 = aws("ec2")
    subnet = ec2.describe_subnets(Filters=[{"Name": "cidr-block", "Values": ["10.0.0.0/24"]}])["Subnets"][0]
    group = ec2.create_security_group(GroupName="open-ssh", Description="For a day", VpcId=subnet["VpcId"])
    ssh = {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}
    ec2.authorize_security_group_ingress(GroupId=group["GroupId"], IpPermissions=[ssh])
    ec2.create_tags(Resources=[group["GroupId"]], Tags=[LAB])
    ec2.run_instances(
        ImageId="ami-12c6146b",
        InstanceType="t3.micro",
        MinCount=1,
        MaxCount=1,
        SubnetId=subnet["SubnetId"],
        SecurityGroupIds=[group["GroupId"]],
        UserData=f"#!/bin/sh\nlog-in {SECRET}\n",
        TagSpecifications=[
            {"ResourceType": "instance", "Tags": [LAB, {"Key": "Name", "Value": "Jump host"}]}
        ],
    )
    aws("s3").create_bucket(Bucket="2024-exports")
    aws("iam").create_role(
        RoleName="OnCall",
        AssumeRolePolicyDocument=policy(Action="sts:AssumeRole", Principal={"Service": "ec2.amazonaws.com"}),
        MaxSessionDuration=7200,
        Tags=[LAB, {"Key": "cost/centre", "Value": "42"}],
    )
    aws("ssm").put_parameter(Name="/shop/db", Type="SecureString", Value=SECRET, Tags=[LAB])


def look() -> None:
    answers = [
        aws("iam").get_account_authorization_details(Filter=["User", "Role"]),
        aws("iam").list_access_keys(UserName="ci"),
        aws("route53").list_resource_record_sets(HostedZoneId=zone()),
        aws("elbv2").describe_rules(ListenerArn=listener()),
        aws("sns").list_subscriptions_by_topic(TopicArn=TOPIC),
        aws("ec2").describe_security_groups(),
        aws("ec2").describe_instances(),
        aws("s3").list_buckets(),
        aws("ssm").get_parameter(Name="/shop/db", WithDecryption=True),
    ]
    print(json.dumps([answer | {"ResponseMetadata": None} for answer in answers], default=str))


{"add": add, "look": look}[sys.argv[1]]()
