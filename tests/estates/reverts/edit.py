"""Changes the estate behind the engine's back, or reads it. Runs against moto.

usage: edit.py drift | look
"""

import json
import os
import sys

import boto3

logs, sns, ssm, elb, s3, ec2 = (
    boto3.client(name, endpoint_url=os.environ["AWS_ENDPOINT_URL"])
    for name in ("logs", "sns", "ssm", "elbv2", "s3", "ec2")
)
GROUP = ec2.describe_security_groups(GroupNames=["db"])["SecurityGroups"][0]
TOPICS = [topic["TopicArn"] for topic in sns.list_topics()["Topics"]]
PARAMETERS = ["reverted", "accepted"]
BALANCER = elb.describe_load_balancers()["LoadBalancers"][0]["LoadBalancerArn"]
LISTENER = elb.describe_listeners(LoadBalancerArn=BALANCER)["Listeners"][0]["ListenerArn"]
RULE = next(rule for rule in elb.describe_rules(ListenerArn=LISTENER)["Rules"] if rule["Priority"] == "10")


def drift() -> None:
    owner = [{"Key": "Owner", "Value": "hand"}]
    for topic in TOPICS:
        sns.tag_resource(ResourceArn=topic, Tags=owner)
    for name in PARAMETERS:
        ssm.add_tags_to_resource(ResourceType="Parameter", ResourceId=name, Tags=owner)
    group = elb.describe_target_groups()["TargetGroups"][0]["TargetGroupArn"]
    elb.modify_rule(
        RuleArn=RULE["RuleArn"], Actions=[{"Type": "forward", "TargetGroupArn": group, "Order": 1}]
    )
    kms = {"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "aws:kms"}}
    s3.put_bucket_encryption(Bucket="files", ServerSideEncryptionConfiguration={"Rules": [kms]})
    (rule,) = GROUP["IpPermissions"]
    ec2.revoke_security_group_ingress(GroupId=GROUP["GroupId"], IpPermissions=[rule])
    rule["IpRanges"][0]["Description"] = "hand"
    ec2.authorize_security_group_ingress(GroupId=GROUP["GroupId"], IpPermissions=[rule])


def by_key(tags: list[dict[str, str]]) -> dict[str, str]:
    return {tag["Key"]: tag["Value"] for tag in tags}


def parameter(name: str) -> dict[str, str]:
    tags = ssm.list_tags_for_resource(ResourceType="Parameter", ResourceId=name)["TagList"]
    return by_key(tags) | {"value": ssm.get_parameter(Name=name, WithDecryption=True)["Parameter"]["Value"]}


def look() -> None:
    cloud = {
        "days": {
            group["logGroupName"]: group["retentionInDays"]
            for group in logs.describe_log_groups()["logGroups"]
        },
        "topics": {topic: by_key(sns.list_tags_for_resource(ResourceArn=topic)["Tags"]) for topic in TOPICS},
        "actions": RULE["Actions"],
        "encryption": s3.get_bucket_encryption(Bucket="files")["ServerSideEncryptionConfiguration"],
        "ingress": GROUP["IpPermissions"],
        "parameters": {name: parameter(name) for name in PARAMETERS},
    }
    print(json.dumps(cloud))


{"drift": drift, "look": look}[sys.argv[1]]()
