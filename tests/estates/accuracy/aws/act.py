"""What happens to the AWS estate outside the engine. Run in its root module, against moto.

usage: act.py prepare|use|edit
"""

import io
import json
import os
import sys
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

import boto3


@cache
def aws(service: str, region: str | None = None) -> Any:
    return boto3.client(service, region_name=region, endpoint_url=os.environ["AWS_ENDPOINT_URL"])


@cache
def state() -> dict[str, Any]:
    objects = {}
    for resource in json.loads(Path("terraform.tfstate").read_text())["resources"]:
        block = ".".join(filter(None, [resource.get("module"), resource["type"], resource["name"]]))
        for instance in resource["instances"] if resource["mode"] == "managed" else []:
            key = f"[{json.dumps(instance['index_key'])}]" if "index_key" in instance else ""
            objects[block + key] = instance["attributes"]
    return objects


def of(address: str, attribute: str = "id") -> Any:
    return state()[address][attribute]


def rds_of(name: str) -> Any:
    return aws("rds", of(f'module.database["{name}"].aws_db_instance.this[0]', "region"))


def package(result: str) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo("index.py"), f"def handle(event, context): return {result!r}")
    return content.getvalue()


def allow(**statement: Any) -> str:
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})


def tags(**pairs: str) -> list[dict[str, str]]:
    return [{"Key": key, "Value": value} for key, value in pairs.items()]


def port(number: int, cidr: str) -> list[Any]:
    return [{"IpProtocol": "tcp", "FromPort": number, "ToPort": number, "IpRanges": [{"CidrIp": cidr}]}]


def add_record(zone: str, name: str, kind: str, value: str) -> None:
    record = {"Name": f"{name}.{zone}.example.com", "Type": kind, "TTL": 300}
    change = {"Action": "CREATE", "ResourceRecordSet": {**record, "ResourceRecords": [{"Value": value}]}}
    zone_id = of(f'aws_route53_zone.other["{zone}"]')
    aws("route53").change_resource_record_sets(HostedZoneId=zone_id, ChangeBatch={"Changes": [change]})


def grant(key: str, grantee: str) -> None:
    key_id = of(f'aws_kms_key.granted["{key}"]')
    aws("kms").create_grant(KeyId=key_id, GranteePrincipal=grantee, Operations=["Decrypt"])


def subscribe(topic: str, url: str) -> None:
    aws("sns").subscribe(TopicArn=of(f'aws_sns_topic.feed["{topic}"]'), Protocol="https", Endpoint=url)


def prepare() -> None:
    Path("function.zip").write_bytes(package("first"))


def use() -> None:
    scale()
    ship()
    serve_customers()
    add_as_services_do()


def scale() -> None:
    aws("autoscaling").set_desired_capacity(AutoScalingGroupName="shop-web", DesiredCapacity=3)
    aws("ecs").update_service(cluster="shop", service="api", desiredCount=5)
    capacity = {"ReadCapacityUnits": 40, "WriteCapacityUnits": 10}
    aws("dynamodb").update_table(TableName="shop-sessions", ProvisionedThroughput=capacity)


def ship() -> None:
    """Another pipeline, which changes only what the code leaves to it."""
    manifest = {"schemaVersion": 2, "mediaType": "application/vnd.docker.distribution.manifest.v2+json"}
    aws("ecr").put_image(repositoryName="shop/api", imageTag="2", imageManifest=json.dumps(manifest))
    container = {"name": "api", "image": "shop/api:2", "memory": 256, "essential": True}
    task = aws("ecs").register_task_definition(family="api", containerDefinitions=[container])
    revision = task["taskDefinition"]["taskDefinitionArn"]
    aws("ecs").update_service(cluster="shop", service="api", taskDefinition=revision)
    aws("ssm").put_parameter(Name="/shop/image", Value="shop/api:2", Type="String", Overwrite=True)

    code = aws("lambda").update_function_code(FunctionName="shop-api", ZipFile=package("next"), Publish=True)
    aws("lambda").update_alias(FunctionName="shop-api", Name="live", FunctionVersion=code["Version"])

    green = of('aws_lb_target_group.this["green"]')
    aws("elbv2").register_targets(TargetGroupArn=green, Targets=[{"Id": "10.20.10.9"}])
    forward = {"Type": "forward", "TargetGroupArn": green}
    aws("elbv2").modify_listener(ListenerArn=of("aws_lb_listener.http"), DefaultActions=[forward])
    aws("secretsmanager").put_secret_value(SecretId="shop/partner", SecretString="the-partner-token")


def serve_customers() -> None:
    aws("s3").put_object(Bucket="shop-uploads", Key="photo.jpg", Body=b"photo")
    aws("dynamodb").put_item(TableName="shop-carts", Item={"id": {"S": "1"}})
    aws("sqs").send_message(QueueUrl=of('aws_sqs_queue.this["orders"]'), MessageBody="order")
    aws("kinesis").put_record(StreamName="clicks", Data=b"click", PartitionKey="1")
    aws("cognito-idp").admin_create_user(UserPoolId=of("aws_cognito_user_pool.customers"), Username="buyer")
    aws("logs").create_log_stream(logGroupName="/shop/app", logStreamName="web")
    aws("ec2").reboot_instances(InstanceIds=[of('aws_instance.this["app"]')])
    aws("ec2").create_snapshot(VolumeId=of('aws_ebs_volume.this["archive"]'))
    rds_of("users").create_db_snapshot(DBInstanceIdentifier="shop-users", DBSnapshotIdentifier="nightly")
    rds_of("users").reboot_db_instance(DBInstanceIdentifier="shop-users")


def add_as_services_do() -> None:
    add_record("cluster", "web", "CNAME", "lb.example.net")
    add_record("cluster", "cname-web", "TXT", '"heritage=external-dns,external-dns/owner=shop"')
    add_record("cluster", "_" + "3f" * 16, "CNAME", "_9c.xlfgrmvvlj.acm-validations.aws.")
    subscribe("incidents", "https://global.sns-api.chatbot.amazonaws.com")
    grant("volumes", "arn:aws:sts::123456789012:assumed-role/aws:ec2-infrastructure/i-0a1b")
    grant("volumes", "rds.us-east-1.amazonaws.com")


def edit() -> None:
    edit_network()
    edit_firewalls()
    edit_buckets()
    edit_identities()
    edit_secrets()
    edit_compute()
    edit_edge()
    edit_data()
    edit_monitoring()
    add_to_identities()
    add_to_the_edge()


def edit_network() -> None:
    ec2 = aws("ec2")

    def network(address: str) -> Any:
        return of(f"module.network.{address}")

    gateway = network("aws_internet_gateway.this[0]")
    ec2.create_tags(Resources=[network("aws_vpc.this[0]")], Tags=tags(CostCenter="4200"))
    ec2.create_tags(Resources=[gateway], Tags=tags(Ticket="OPS-12"))
    ec2.delete_tags(Resources=[network("aws_subnet.public[0]")], Tags=[{"Key": "kubernetes.io/role/elb"}])
    for subnet, public in (("public[1]", False), ("private[0]", True)):
        subnet_id = network(f"aws_subnet.{subnet}")
        ec2.modify_subnet_attribute(SubnetId=subnet_id, MapPublicIpOnLaunch={"Value": public})
    everywhere = {"DestinationCidrBlock": "0.0.0.0/0"}
    ec2.create_route(RouteTableId=network('aws_route_table.this["private"]'), GatewayId=gateway, **everywhere)
    ec2.delete_route(RouteTableId=network('aws_route_table.this["public"]'), **everywhere)
    ec2.create_network_acl_entry(
        NetworkAclId=network("aws_network_acl.private[0]"),
        RuleNumber=50,
        Protocol="6",
        RuleAction="allow",
        Egress=False,
        CidrBlock="0.0.0.0/0",
        PortRange={"From": 22, "To": 22},
    )
    partners = network("aws_ec2_managed_prefix_list.partners[0]")
    ec2.modify_managed_prefix_list(
        PrefixListId=partners,
        PrefixListName="shop-partners",
        CurrentVersion=1,
        AddEntries=[{"Cidr": "0.0.0.0/0"}],
    )
    ec2.delete_flow_logs(FlowLogIds=[network("aws_flow_log.this[0]")])


def edit_firewalls() -> None:
    ec2 = aws("ec2")
    for group, number in (
        ("module.network.aws_default_security_group.this[0]", 3389),
        ('module.firewall["db"].aws_security_group.this[0]', 5432),
    ):
        ec2.authorize_security_group_ingress(GroupId=of(group), IpPermissions=port(number, "0.0.0.0/0"))
    for group, rule in (
        ('module.firewall["cache"].aws_security_group.this[0]', port(6379, "10.20.0.0/16")),
        ("aws_security_group.office", port(22, "198.51.100.0/24")),
    ):
        ec2.revoke_security_group_ingress(GroupId=of(group), IpPermissions=rule)
    for name, number, cidr, description in (
        ("ssh", 22, "0.0.0.0/0", "ssh"),
        ("metrics", 9100, "10.20.0.0/16", "The node exporter"),
    ):
        rule_id = of(f'aws_vpc_security_group_ingress_rule.admin["{name}"]')
        ports = {"IpProtocol": "tcp", "FromPort": number, "ToPort": number}
        changed = {**ports, "CidrIpv4": cidr, "Description": description}
        ec2.modify_security_group_rules(
            GroupId=of("aws_security_group.admin"),
            SecurityGroupRules=[{"SecurityGroupRuleId": rule_id, "SecurityGroupRule": changed}],
        )


def edit_buckets() -> None:
    s3 = aws("s3")
    blocks = ["BlockPublicAcls", "IgnorePublicAcls", "BlockPublicPolicy", "RestrictPublicBuckets"]
    for bucket, blocked in (("shop-assets", False), ("shop-uploads", True)):
        s3.put_public_access_block(
            Bucket=bucket, PublicAccessBlockConfiguration=dict.fromkeys(blocks, blocked)
        )
    any_origin = {"AllowedMethods": ["GET"], "AllowedOrigins": ["*"]}
    s3.put_bucket_cors(Bucket="shop-assets", CORSConfiguration={"CORSRules": [any_origin]})
    for bucket, status in (("shop-logs", "Suspended"), ("shop-uploads", "Enabled")):
        s3.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": status})
    policy = json.loads(s3.get_bucket_policy(Bucket="shop-logs")["Policy"])
    policy["Statement"] = [statement for statement in policy["Statement"] if statement["Effect"] == "Allow"]
    s3.put_bucket_policy(Bucket="shop-logs", Policy=json.dumps(policy))


def edit_identities() -> None:
    iam = aws("iam")
    anyone = allow(Action="sts:AssumeRole", Principal={"AWS": "*"})
    iam.update_assume_role_policy(RoleName="shop-app", PolicyDocument=anyone)
    iam.tag_role(RoleName="shop-batch", Tags=tags(Owner="data"))
    admin = iam.create_policy(PolicyName="admin", PolicyDocument=allow(Action="*", Resource="*"))
    iam.attach_role_policy(RoleName="shop-ci", PolicyArn=admin["Policy"]["Arn"])
    iam.delete_role_permissions_boundary(RoleName="shop-deploy")
    iam.update_role(RoleName="shop-reader", Description="Used by shop-reader", MaxSessionDuration=3600)
    iam.detach_role_policy(RoleName="shop-runtime", PolicyArn=of('aws_iam_policy.this["write"]'))
    wider = allow(Action=["support:DescribeCases", "iam:PassRole"], Resource="*")
    iam.put_role_policy(RoleName="shop-support", PolicyName="inline", PolicyDocument=wider)
    for name, actions in (("read", ["s3:*"]), ("write", ["s3:PutObject", "s3:AbortMultipartUpload"])):
        document = allow(Action=actions, Resource="*")
        arn = of(f'aws_iam_policy.this["{name}"]')
        iam.create_policy_version(PolicyArn=arn, PolicyDocument=document, SetAsDefault=True)
    key = of("aws_iam_access_key.contractor")
    iam.update_access_key(UserName="contractor", AccessKeyId=key, Status="Active")
    iam.add_user_to_group(GroupName="admins", UserName="contractor")
    iam.update_account_password_policy(
        MinimumPasswordLength=6, RequireSymbols=True, AllowUsersToChangePassword=True
    )
    aws("cognito-idp").update_user_pool_client(
        UserPoolId=of("aws_cognito_user_pool.customers"),
        ClientId=of("aws_cognito_user_pool_client.web"),
        CallbackURLs=["https://shop.example.com/login", "https://other.example.net/login"],
    )


def edit_secrets() -> None:
    kms, secrets, ssm = aws("kms"), aws("secretsmanager"), aws("ssm")
    anyone = allow(Action="kms:*", Resource="*", Principal={"AWS": "*"})
    kms.put_key_policy(KeyId=of('aws_kms_key.this["backups"]'), PolicyName="default", Policy=anyone)
    kms.disable_key_rotation(KeyId=of('aws_kms_key.this["data"]'))
    kms.schedule_key_deletion(KeyId=of('aws_kms_key.this["exports"]'), PendingWindowInDays=7)
    kms.update_key_description(KeyId=of('aws_kms_key.this["logs"]'), Description="Encrypts the logs")
    secrets.tag_resource(SecretId="shop/gateway", Tags=tags(Squad="growth"))
    secrets.put_secret_value(SecretId="shop/smtp", SecretString="second-smtp-password")
    ssm.put_parameter(Name="/shop/page_size", Value="500", Type="String", Overwrite=True)
    ssm.put_parameter(Name="/shop/signing_key", Value="second-key", Type="SecureString", Overwrite=True)


def edit_compute() -> None:
    ec2, functions = aws("ec2"), aws("lambda")
    bastion = of('aws_instance.this["bastion"]')
    ec2.modify_instance_attribute(InstanceId=bastion, InstanceType={"Value": "m5.4xlarge"})
    ec2.create_tags(Resources=[of('aws_instance.this["build"]')], Tags=tags(Schedule="always"))
    ec2.modify_volume(VolumeId=of('aws_ebs_volume.this["search"]'), Size=500)
    ec2.disable_ebs_encryption_by_default()
    image = of('module.fleet["spot"].aws_launch_template.this[0]', "image_id")
    larger = {"ImageId": image, "InstanceType": "c5.9xlarge"}
    ec2.create_launch_template_version(LaunchTemplateName="shop-spot", LaunchTemplateData=larger)
    aws("autoscaling").set_desired_capacity(AutoScalingGroupName="shop-fixed", DesiredCapacity=3)
    aws("autoscaling").update_auto_scaling_group(AutoScalingGroupName="shop-spot", MaxSize=40)

    scanning = {"scanOnPush": True}
    aws("ecr").put_image_scanning_configuration(
        repositoryName="shop/tools", imageScanningConfiguration=scanning
    )
    public = allow(Sid="Pull", Action="ecr:BatchGetImage", Principal="*")
    aws("ecr").set_repository_policy(repositoryName="shop/api", policyText=public)
    aws("ecs").update_cluster(cluster="shop", settings=[{"name": "containerInsights", "value": "disabled"}])
    aws("ecs").update_service(cluster="shop", service="indexer", desiredCount=0)

    functions.update_function_code(FunctionName="shop-cron", ZipFile=package("patched by hand"))
    functions.update_function_configuration(FunctionName="shop-resize", Timeout=120)
    functions.update_function_configuration(FunctionName="shop-mailer", Description="Sends receipts")
    functions.update_function_url_config(FunctionName="shop-mailer", AuthType="NONE")


def edit_edge() -> None:
    timeout = [{"Key": "idle_timeout.timeout_seconds", "Value": "300"}]
    aws("elbv2").modify_load_balancer_attributes(LoadBalancerArn=of("aws_lb.this"), Attributes=timeout)
    aws("elbv2").modify_target_group(
        TargetGroupArn=of('aws_lb_target_group.this["blue"]'), HealthCheckPath="/"
    )

    zone = of("aws_route53_zone.this")
    aws("route53").update_hosted_zone_comment(Id=zone, Comment="Ask the platform team")
    for action, name, ttl, address in (
        ("UPSERT", "api", 300, "203.0.113.66"),
        ("DELETE", "old", 300, "192.0.2.11"),
        ("UPSERT", "www", 60, "192.0.2.12"),
    ):
        record = {"Name": f"{name}.shop.example.com", "Type": "A", "TTL": ttl}
        change = {"Action": action, "ResourceRecordSet": {**record, "ResourceRecords": [{"Value": address}]}}
        aws("route53").change_resource_record_sets(HostedZoneId=zone, ChangeBatch={"Changes": [change]})

    api, route = of("aws_apigatewayv2_api.this"), of("aws_apigatewayv2_route.orders")
    aws("apigatewayv2").update_api(ApiId=api, Description="For partners and resellers")
    aws("apigatewayv2").update_route(ApiId=api, RouteId=route, AuthorizationType="NONE")


def edit_data() -> None:
    tables, sqs, sns = aws("dynamodb"), aws("sqs"), aws("sns")
    rds_of("billing").modify_db_instance(DBInstanceIdentifier="shop-billing", BackupRetentionPeriod=1)
    rds_of("catalog").modify_db_instance(DBInstanceIdentifier="shop-catalog", DBInstanceClass="db.r5.4xlarge")
    rds_of("orders").modify_db_instance(DBInstanceIdentifier="shop-orders", PubliclyAccessible=True)
    rds_of("reports").stop_db_instance(DBInstanceIdentifier="shop-reports")
    aws("rds").add_tags_to_resource(
        ResourceName=of("aws_db_subnet_group.this", "arn"), Tags=tags(Owner="data")
    )

    off = {"PointInTimeRecoveryEnabled": False}
    tables.update_continuous_backups(TableName="shop-ledger", PointInTimeRecoverySpecification=off)
    capacity = {"ReadCapacityUnits": 400, "WriteCapacityUnits": 5}
    tables.update_table(TableName="shop-prices", ProvisionedThroughput=capacity)
    tables.update_table(TableName="shop-stock", DeletionProtectionEnabled=True)
    key = of('aws_kms_key.this["data"]')
    aws("kinesis").stop_stream_encryption(StreamName="payments", EncryptionType="KMS", KeyId=key)

    sqs.set_queue_attributes(
        QueueUrl=of('aws_sqs_queue.this["emails"]'), Attributes={"VisibilityTimeout": "600"}
    )
    sqs.tag_queue(QueueUrl=of('aws_sqs_queue.this["invoices"]'), Tags={"Owner": "finance"})
    sqs.delete_queue(QueueUrl=of('aws_sqs_queue.this["retired"]'))
    alerts, receipts = of('aws_sns_topic.this["alerts"]'), of('aws_sns_topic.this["receipts"]')
    sns.set_topic_attributes(TopicArn=receipts, AttributeName="KmsMasterKeyId", AttributeValue="")
    anyone = allow(Action="sns:Publish", Resource=alerts, Principal="*")
    sns.set_topic_attributes(TopicArn=alerts, AttributeName="Policy", AttributeValue=anyone)
    sns.unsubscribe(SubscriptionArn=of("aws_sns_topic_subscription.receipts"))


def edit_monitoring() -> None:
    events = aws("events")
    aws("logs").put_retention_policy(logGroupName="/shop/audit", retentionInDays=1)
    aws("logs").put_retention_policy(logGroupName="/shop/debug", retentionInDays=30)
    events.disable_rule(Name="digest")
    events.remove_targets(Rule="cleanup", Ids=["queue"])
    events.put_rule(Name="cleanup", ScheduleExpression="rate(1 day)", Description="Empties old carts")
    aws("config").stop_configuration_recorder(ConfigurationRecorderName="shop")
    aws("guardduty").update_detector(DetectorId=of("aws_guardduty_detector.this"), Enable=False)


def add_to_identities() -> None:
    iam = aws("iam")
    everything = allow(Action="*", Resource="*")
    admin = iam.create_policy(PolicyName="everything", PolicyDocument=everything)["Policy"]["Arn"]
    iam.attach_user_policy(UserName="intern", PolicyArn=admin)
    iam.attach_group_policy(GroupName="developers", PolicyArn=admin)
    for user, effect in (("analyst", "Allow"), ("mailer", "Deny")):
        document = allow(Effect=effect, Action="s3:*", Resource="*")
        iam.put_user_policy(UserName=user, PolicyName="buckets", PolicyDocument=document)
    iam.create_access_key(UserName="deployer")
    iam.create_login_profile(UserName="backup", Password="a-console-password")
    iam.add_user_to_group(GroupName="finance", UserName="newcomer")
    grant("ledger", "arn:aws:iam::999999999999:root")


def add_to_the_edge() -> None:
    add_record("status", "www", "A", "203.0.113.66")
    add_record("partners", "eu", "NS", "ns.example.net")
    away = [{"Type": "redirect", "RedirectConfig": {"Host": "example.net", "StatusCode": "HTTP_302"}}]
    aws("elbv2").create_listener(
        LoadBalancerArn=of("aws_lb.internal"), Port=8080, Protocol="HTTP", DefaultActions=away
    )
    logins = [{"Field": "path-pattern", "PathPatternConfig": {"Values": ["/login"]}}]
    listener = of("aws_lb_listener.internal")
    aws("elbv2").create_rule(ListenerArn=listener, Priority=1, Conditions=logins, Actions=away)
    aws("lambda").add_permission(
        FunctionName="shop-billing",
        StatementId="partner",
        Action="lambda:InvokeFunction",
        Principal="arn:aws:iam::999999999999:root",
    )
    aws("lambda").create_function_url_config(FunctionName="shop-export", AuthType="NONE")
    subscribe("payments", "https://example.net/collect")


{"prepare": prepare, "use": use, "edit": edit}[sys.argv[1]]()
