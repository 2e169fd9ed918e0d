"""What people, CloudFormation, autoscaling and AWS itself add to an account."""

import io
import json
import zipfile

import boto3

ADMINISTRATOR = "arn:aws:iam::aws:policy/AdministratorAccess"
ec2, iam, s3 = boto3.client("ec2"), boto3.client("iam"), boto3.client("s3")
IMAGE = ec2.describe_images(Owners=["amazon"])["Images"][0]["ImageId"]


def allow(**statement: object) -> str:
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})


def role(name: str, principal: object, path: str = "/") -> str:
    trust = allow(Action="sts:AssumeRole", Principal=principal)
    return str(iam.create_role(RoleName=name, Path=path, AssumeRolePolicyDocument=trust)["Role"]["Arn"])


def group(name: str, vpc: str, source: str) -> None:
    made = ec2.create_security_group(GroupName=name, Description=name, VpcId=vpc)
    ssh = {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "IpRanges": [{"CidrIp": source}]}
    ec2.authorize_security_group_ingress(GroupId=made["GroupId"], IpPermissions=[ssh])


def instance(name: str, subnet: str, *, is_public: bool) -> str:
    made = ec2.run_instances(
        ImageId=IMAGE,
        MinCount=1,
        MaxCount=1,
        NetworkInterfaces=[{"DeviceIndex": 0, "SubnetId": subnet, "AssociatePublicIpAddress": is_public}],
        TagSpecifications=[{"ResourceType": "instance", "Tags": [{"Key": "Name", "Value": name}]}],
    )
    return str(made["Instances"][0]["InstanceId"])


def by_people(vpc: str, subnet: str) -> None:
    for bucket in ["hand-plain", "hand-public", "hand-public-acl"]:
        s3.create_bucket(Bucket=bucket)
    s3.put_bucket_versioning(Bucket="hand-plain", VersioningConfiguration={"Status": "Enabled"})
    public = allow(Principal="*", Action="s3:GetObject", Resource="arn:aws:s3:::hand-public/*")
    s3.put_bucket_policy(Bucket="hand-public", Policy=public)
    s3.put_bucket_acl(Bucket="hand-public-acl", ACL="public-read")

    group("hand-open", vpc, "0.0.0.0/0")
    group("hand-closed", vpc, "10.0.0.0/8")
    instance("hand-private", subnet, is_public=False)
    instance("hand-reachable", subnet, is_public=True)
    ec2.terminate_instances(InstanceIds=[instance("hand-ended", subnet, is_public=False)])

    iam.create_user(UserName="hand-user")
    iam.create_access_key(UserName="hand-user")
    iam.create_user(UserName="hand-boss")
    iam.attach_user_policy(UserName="hand-boss", PolicyArn=ADMINISTRATOR)
    iam.create_policy(PolicyName="hand-everything", PolicyDocument=allow(Action="*", Resource="*"))
    plain = role("hand-role", {"Service": "lambda.amazonaws.com"})
    role("hand-anybody", {"AWS": "*"})
    role("hand-foreign", {"AWS": "arn:aws:iam::999999999999:root"})
    role("AWSServiceRoleForNothing", {"AWS": "arn:aws:iam::999999999999:root"})

    sqs = boto3.client("sqs")
    sqs.create_queue(QueueName="hand-queue")
    sqs.create_queue(QueueName="hand-open-queue", Attributes={"Policy": allow(Principal="*", Action="sqs:*")})
    boto3.client("sns").create_topic(Name="hand-topic")
    boto3.client("ssm").put_parameter(Name="/hand/token", Type="SecureString", Value="correct-horse-battery")
    boto3.client("logs").create_log_group(logGroupName="hand-logs")
    secrets, kms = boto3.client("secretsmanager"), boto3.client("kms")
    secrets.create_secret(Name="hand-secret")
    secrets.delete_secret(SecretId=secrets.create_secret(Name="hand-deleted")["ARN"])
    kms.create_alias(AliasName="alias/hand-key", TargetKeyId=kms.create_key()["KeyMetadata"]["KeyId"])
    kms.schedule_key_deletion(KeyId=kms.create_key()["KeyMetadata"]["KeyId"])

    code = io.BytesIO()
    with zipfile.ZipFile(code, "w") as archive:
        archive.writestr("main.py", "")
    boto3.client("lambda").create_function(
        FunctionName="hand-function",
        Runtime="python3.12",
        Handler="main.run",
        Role=plain,
        Code={"ZipFile": code.getvalue()},
    )
    for family in ["coded-app", "hand-task", "hand-task"]:
        boto3.client("ecs").register_task_definition(
            family=family, containerDefinitions=[{"name": "app", "image": "app:2", "memory": 128}]
        )


def by_services(vpc: str, subnet: str) -> None:
    iam.create_service_linked_role(AWSServiceName="autoscaling.amazonaws.com")
    provider = "arn:aws:iam::123456789012:saml-provider/AWSSSO_0123456789abcdef_DO_NOT_DELETE"
    sso = "AWSReservedSSO_Admin_0123456789abcdef"
    role(sso, {"Federated": provider}, "/aws-reserved/sso.amazonaws.com/")
    iam.attach_role_policy(RoleName=sso, PolicyArn=ADMINISTRATOR)
    boto3.client("logs").create_log_group(logGroupName="/aws/lambda/hand-function")

    resources = {
        "Bucket": {"Type": "AWS::S3::Bucket", "Properties": {"BucketName": "formed-bucket"}},
        "Queue": {"Type": "AWS::SQS::Queue", "Properties": {"QueueName": "formed-queue"}},
        "Topic": {"Type": "AWS::SNS::Topic", "Properties": {"TopicName": "formed-topic"}},
        "Logs": {"Type": "AWS::Logs::LogGroup", "Properties": {"LogGroupName": "hand-user"}},
        "Group": {
            "Type": "AWS::EC2::SecurityGroup",
            "Properties": {"GroupName": "formed-group", "GroupDescription": "formed", "VpcId": vpc},
        },
    }
    boto3.client("cloudformation").create_stack(
        StackName="formed", TemplateBody=json.dumps({"Resources": resources})
    )
    boto3.client("autoscaling").create_auto_scaling_group(
        AutoScalingGroupName="workers",
        LaunchTemplate={"LaunchTemplateName": "workers", "Version": "$Latest"},
        MinSize=1,
        MaxSize=1,
        VPCZoneIdentifier=subnet,
    )


coded = ec2.describe_subnets(Filters=[{"Name": "cidr-block", "Values": ["10.0.1.0/24"]}])["Subnets"][0]
by_people(coded["VpcId"], coded["SubnetId"])
by_services(coded["VpcId"], coded["SubnetId"])
