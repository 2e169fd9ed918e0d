"""Changes the estate behind the engine's back. Run in the estate's folder, against moto.

usage: edit.py prepare   (before the first apply)
       edit.py drift
"""

import json
import os
import sys
import zipfile
from typing import Any

import boto3


def client(service: str) -> Any:
    return boto3.client(service, endpoint_url=os.environ["AWS_ENDPOINT_URL"])


logs, ssm, ec2, iam, s3 = map(client, ["logs", "ssm", "ec2", "iam", "s3"])


def tag(name: str, tags: dict[str, str]) -> None:
    logs.tag_resource(resourceArn=f"arn:aws:logs:us-east-1:123456789012:log-group:lab-{name}", tags=tags)


def retain(name: str, days: int) -> None:
    logs.put_retention_policy(logGroupName=f"lab-{name}", retentionInDays=days)


def allow(**statement: Any) -> str:
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})


def prepare() -> None:
    ssm.put_parameter(Name="/lab/upstream", Value="r1", Type="String")
    logs.create_log_group(logGroupName="lab-imported")
    with zipfile.ZipFile("f.zip", "w") as archive:
        archive.writestr("f.py", "def h(event, context): return 1")


def drift() -> None:
    for name in ("ign_attr", "ign_all_edited", "ign_child"):
        retain(name, 90)
    retain("converged", 30)
    for name in ("ign_key_only", "ign_key_added", "ign_key_plus_other"):
        tag(name, {"X": "hand"})
    for name in ("ign_tags_default", "plain_default_tag"):
        tag(name, {"Env": "hand"})
    for name in (
        "ign_key_plus_other",
        "ign_tags_own",
        "ign_tags_all",
        "ign_all_edited",
        "plain_tag",
        "pend_same",
        "pend_same_key",
        "pend_parent-log",
        "mv_drift",
        "orphan",
        "forgotten",
    ):
        tag(name, {"A": "hand"})
    tag("plain_provider_ignored", {"scanner:seen": "now"})
    for name in ("plain_deleted", "ign_all_deleted"):
        logs.delete_log_group(logGroupName=f"lab-{name}")

    client("dynamodb").put_item(TableName="lab-pend_parent", Item={"id": {"S": "row-1"}})
    for group in ec2.describe_security_groups()["SecurityGroups"]:
        if group["GroupName"] in ("lab-inline", "lab-separate"):
            ssh = {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}
            ec2.authorize_security_group_ingress(GroupId=group["GroupId"], IpPermissions=[ssh])
    for vpc in ec2.describe_vpcs()["Vpcs"]:
        if vpc["CidrBlock"] == "10.1.0.0/16":
            ec2.modify_vpc_attribute(VpcId=vpc["VpcId"], EnableDnsHostnames={"Value": True})

    public = allow(Principal="*", Action="s3:GetObject", Resource="arn:aws:s3:::lab-optcomp/*")
    s3.put_bucket_policy(Bucket="lab-optcomp", Policy=public)
    s3.put_object(
        Bucket="lab-noise",
        Key="app.conf",
        Body=b"edited",
        ContentType="application/octet-stream",
        Tagging="Env=lab",
    )
    admin = iam.create_policy(PolicyName="lab-admin", PolicyDocument=allow(Action="*", Resource="*"))
    iam.attach_role_policy(RoleName="lab-optcomp", PolicyArn=admin["Policy"]["Arn"])
    reordered = allow(
        Action=["sts:AssumeRole"], Principal={"Service": ["ec2.amazonaws.com", "lambda.amazonaws.com"]}
    )
    iam.update_assume_role_policy(RoleName="lab-reorder", PolicyDocument=reordered)

    ssm.put_parameter(Name="/lab/secret", Value="CANARY-SSM-new", Type="SecureString", Overwrite=True)
    ssm.put_parameter(Name="/lab/secret_wo", Value="CANARY-WO-new", Type="SecureString", Overwrite=True)
    client("secretsmanager").put_secret_value(SecretId="lab-secret", SecretString="CANARY-SM-new")
    tag("secret_tag", {"Token": "CANARY-TAG-new"})
    variables = {"DB_PASSWORD": "CANARY-ENV-new", "API_KEY": "CANARY-ENV-added"}
    client("lambda").update_function_configuration(
        FunctionName="lab-fn", Environment={"Variables": variables}
    )

    ssm.put_parameter(Name="/lab/upstream", Value="r2", Type="String", Overwrite=True)


{"prepare": prepare, "drift": drift}[sys.argv[1]]()
