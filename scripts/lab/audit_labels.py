"""The right answers for the records of invictus-ir/aws_dataset, as a model-labelled rule for each call.

A rule gives the resources that would hold what the call changed, with the attributes that a state has for
them. It knows nothing of the matcher.
"""

from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass
class Resource:
    type: str
    attributes: Json
    # Deleting the parent deletes this too.
    parent: "Resource | None" = None

    @property
    def key(self) -> tuple[str, str]:
        return self.type, self.attributes["id"]


@dataclass
class Label:
    changed: list[Resource]
    # It is neither right nor wrong to name these: the owner of a part that it does not show, for example.
    tolerated: list[Resource] = field(default_factory=list)
    # The call mentions these and leaves them as they are.
    mentioned: list[Resource] = field(default_factory=list)


EC2_KINDS = {
    "ami": ("aws_ami", "image"),
    "eipalloc": ("aws_eip", "elastic-ip"),
    "eni": ("aws_network_interface", "network-interface"),
    "fl": ("aws_flow_log", "vpc-flow-log"),
    "i": ("aws_instance", "instance"),
    "igw": ("aws_internet_gateway", "internet-gateway"),
    "nat": ("aws_nat_gateway", None),
    "rtb": ("aws_route_table", "route-table"),
    "rtbassoc": ("aws_route_table_association", None),
    "sg": ("aws_security_group", "security-group"),
    "snap": ("aws_ebs_snapshot", "snapshot"),
    "subnet": ("aws_subnet", "subnet"),
    "vol": ("aws_ebs_volume", "volume"),
    "vpc": ("aws_vpc", "vpc"),
}

# The path to the ID of the one object that an EC2 call changes, from the request (q) or the answer (a).
EC2_PLACES = {
    "AllocateAddress": "a.allocationId",
    "AttachInternetGateway": "q.internetGatewayId",
    "CreateFlowLogs": "a.CreateFlowLogsResponse.flowLogIdSet.item",
    "CreateInternetGateway": "a.internetGateway.internetGatewayId",
    "CreateNatGateway": "a.CreateNatGatewayResponse.natGateway.natGatewayId",
    "CreateNetworkInterface": "a.networkInterface.networkInterfaceId",
    "CreateRouteTable": "a.routeTable.routeTableId",
    "CreateSecurityGroup": "a.groupId",
    "CreateSnapshot": "a.snapshotId",
    "CreateSubnet": "a.subnet.subnetId",
    "CreateTags": "q.resourcesSet.items.resourceId",
    "CreateVolume": "a.volumeId",
    "CreateVpc": "a.vpc.vpcId",
    "DeleteFlowLogs": "q.DeleteFlowLogsRequest.FlowLogId.content",
    "DeleteInternetGateway": "q.internetGatewayId",
    "DeleteNatGateway": "q.DeleteNatGatewayRequest.NatGatewayId",
    "DeleteNetworkInterface": "q.networkInterfaceId",
    "DeleteRouteTable": "q.routeTableId",
    "DeleteSecurityGroup": "q.groupId",
    "DeleteSnapshot": "q.snapshotId",
    "DeleteSubnet": "q.subnetId",
    "DeleteVolume": "q.volumeId",
    "DeleteVpc": "q.vpcId",
    "DeregisterImage": "q.imageId",
    "DetachInternetGateway": "q.internetGatewayId",
    "DisassociateRouteTable": "q.associationId",
    "ModifyInstanceAttribute": "q.instanceId",
    "RegisterImage": "a.imageId",
    "ReleaseAddress": "q.allocationId",
    "RunInstances": "a.instancesSet.items.instanceId",
    "TerminateInstances": "q.instancesSet.items.instanceId",
}

# They change nothing that a state holds. The last two are the service's own work after a `DeleteSecret`.
IDLE = {
    "CheckMfa",
    "ConsoleLogin",
    "PutComplianceItems",
    "PutInventory",
    "SendCommand",
    "SharedSnapshotVolumeCreated",
    "UpdateInstanceInformation",
    "StartSecretVersionDelete",
    "EndSecretVersionDelete",
}


def at(value: Any, path: str) -> list[Any]:
    found = [value]
    for name in path.split("."):
        inner = [one[name] for one in found if name in one]
        found = [item for one in inner for item in (one if isinstance(one, list) else [one])]
    return found


class Call:
    def __init__(self, record: Json) -> None:
        self.record = record
        self.name: str = record["eventName"].split("2015")[0]
        self.q: Json = record["requestParameters"] or {}
        self.a: Json = record["responseElements"] or {}

    def label(self) -> Label:
        if self.name in IDLE:
            return Label([])
        service = self.record["eventSource"].split(".")[0]
        label: Label = getattr(self, "functions" if service == "lambda" else service)()
        return label

    def caller(self) -> tuple[str, str]:
        """Who, and how."""
        identity, agent = self.record["userIdentity"], self.record["userAgent"].lstrip("[")
        if "invokedBy" in identity:
            return identity["invokedBy"], "service"
        who = identity.get("userName") or identity["arn"].split("/")[-1]
        if agent.startswith("APN/1.0 HashiCorp"):
            return who, "terraform"
        # Stratus Red Team is a program on the Go SDK, which sends an agent of its own.
        if agent.startswith(("aws-sdk-go", "stratus-red-team")):
            return who, "sdk"
        if agent.startswith(("Mozilla", "AWS Internal")):
            return who, "console"
        raise ValueError(f"no rule for the agent {agent}")

    def arn(self, service: str, resource: str) -> str:
        region = "" if service == "iam" else self.record["awsRegion"]
        return f"arn:aws:{service}:{region}:{self.record['recipientAccountId']}:{resource}"

    def named(self, of_type: str, service: str, prefix: str, name: str, attribute: str = "name") -> Resource:
        return Resource(of_type, {"id": name, attribute: name, "arn": self.arn(service, prefix + name)})

    def by_id(self, identifier: str) -> Resource:
        of_type, kind = EC2_KINDS[identifier.split("-")[0]]
        arn = {"arn": self.arn("ec2", f"{kind}/{identifier}")} if kind else {}
        return Resource(of_type, {"id": identifier, **arn})

    def ec2(self) -> Label:
        q = self.q
        if self.name in EC2_PLACES:
            changed = [self.by_id(one) for one in at({"q": q, "a": self.a}, EC2_PLACES[self.name])]
            if self.name == "CreateSecurityGroup":
                changed[0].attributes["name"] = q["groupName"]
            taken = at(q, "networkInterfaceSet.items.networkInterfaceId")
            taken += at(q, "CreateNatGatewayRequest.AllocationId")
            return Label(changed, [self.by_id(one) for one in taken])
        if self.name == "AssociateRouteTable":
            return Label([self.by_id(self.a["associationId"])], [self.by_id(q["routeTableId"])])
        if self.name in ("CreateRoute", "DeleteRoute"):
            table, cidr = q["routeTableId"], q["destinationCidrBlock"]
            route = {"id": f"r-{table}{cidr}", "route_table_id": table, "destination_cidr_block": cidr}
            return Label([self.by_id(table), Resource("aws_route", route, self.by_id(table))])
        if self.name.endswith(("Ingress", "Egress")):
            return Label([self.by_id(q["groupId"]), *self.rules()])
        of_type, attribute, owner, permission = {
            "ModifyImageAttribute": ("aws_ami_launch_permission", "image_id", "imageId", "launchPermission"),
            "ModifySnapshotAttribute": (
                "aws_snapshot_create_volume_permission",
                "snapshot_id",
                "snapshotId",
                "createVolumePermission",
            ),
        }[self.name]
        shared = self.by_id(q[owner])
        accounts = at(q[permission], "add.items.userId") + at(q[permission], "remove.items.userId")
        grants = [{"id": f"{q[owner]}-{one}", attribute: q[owner], "account_id": one} for one in accounts]
        return Label([Resource(of_type, grant, shared) for grant in grants], [shared])

    def rules(self) -> list[Resource]:
        group, direction = self.q["groupId"], "egress" if self.name.endswith("Egress") else "ingress"
        rules = []
        for rule in at(self.q, "ipPermissions.items") or [self.q]:
            port = rule.get("fromPort", 0)
            sources = {
                "cidr_blocks": at(rule, "ipRanges.items.cidrIp") + at(rule, "cidrIp"),
                "ipv6_cidr_blocks": at(rule, "ipv6Ranges.items.cidrIpv6"),
            }
            for attribute, cidrs in sources.items():
                for cidr in cidrs:
                    own = {"id": f"sgrule-{group}{direction}{port}{cidr}", attribute: [cidr]}
                    own |= {"security_group_id": group, "type": direction, "from_port": port}
                    rules.append(Resource("aws_security_group_rule", own, self.by_id(group)))
        return rules

    def iam(self) -> Label:
        q = self.q
        if "InstanceProfile" in self.name:
            name = q["instanceProfileName"]
            return Label([self.named("aws_iam_instance_profile", "iam", "instance-profile/", name)])
        arn = q.get("policyArn") or self.a.get("policy", {}).get("arn", "")
        policy = Resource("aws_iam_policy", {"id": arn, "arn": arn, "name": arn.split("/")[-1]})
        if self.name in ("CreatePolicy", "DeletePolicy"):
            return Label([policy])
        kind = "role" if "roleName" in q else "user"
        name = q[f"{kind}Name"]
        owner = self.named(f"aws_iam_{kind}", "iam", f"{kind}/", name)
        own: Json
        if self.name.startswith(("Attach", "Detach")):
            of_type, own = f"aws_iam_{kind}_policy_attachment", {"id": f"{name}/{arn}", "policy_arn": arn}
        elif self.name in ("PutRolePolicy", "DeleteRolePolicy"):
            of_type, own = "aws_iam_role_policy", {"id": f"{name}:{q['policyName']}", "name": q["policyName"]}
        elif self.name.endswith("AccessKey"):
            key = q.get("accessKeyId") or self.a["accessKey"]["accessKeyId"]
            of_type, own = "aws_iam_access_key", {"id": key}
        elif self.name.endswith("LoginProfile"):
            of_type, own = "aws_iam_user_login_profile", {"id": name}
        else:
            return Label([owner])
        part, mentioned = Resource(of_type, {**own, kind: name}, owner), [policy] if arn else []
        return Label([owner, part], [], mentioned) if kind == "role" else Label([part], [owner], mentioned)

    def s3(self) -> Label:
        name = self.q["bucketName"]
        own = {"id": name, "bucket": name}
        bucket = Resource("aws_s3_bucket", {**own, "arn": f"arn:aws:s3:::{name}"})
        parts = {"Policy": "aws_s3_bucket_policy", "Lifecycle": "aws_s3_bucket_lifecycle_configuration"}
        part = parts.get(self.name.split("Bucket")[1])
        return Label([bucket, Resource(part, own, bucket)] if part else [bucket])

    def cloudtrail(self) -> Label:
        name = (self.q.get("name") or self.q["trailName"]).split("/")[-1]
        return Label([self.named("aws_cloudtrail", "cloudtrail", "trail/", name)])

    def logs(self) -> Label:
        return Label([self.named("aws_cloudwatch_log_group", "logs", "log-group:", self.q["logGroupName"])])

    def functions(self) -> Label:
        name = self.q["functionName"].split("function:")[-1]
        function = self.named("aws_lambda_function", "lambda", "function:", name, "function_name")
        if not self.name.endswith("Permission"):
            return Label([function])
        own = {"id": self.q["statementId"], "statement_id": self.q["statementId"], "function_name": name}
        return Label([Resource("aws_lambda_permission", own, function)], [function])

    def rds(self) -> Label:
        if "Snapshot" in self.name:
            name = self.q["dBSnapshotIdentifier"]
            arn = self.arn("rds", f"snapshot:{name}")
            own = {"id": name, "db_snapshot_identifier": name, "db_snapshot_arn": arn}
            return Label([Resource("aws_db_snapshot", own)])
        if "SubnetGroup" in self.name:
            return Label([self.named("aws_db_subnet_group", "rds", "subgrp:", self.q["dBSubnetGroupName"])])
        database = self.named("aws_db_instance", "rds", "db:", self.q["dBInstanceIdentifier"], "identifier")
        database.attributes["id"] = self.a["dbiResourceId"]
        return Label([database])

    def rolesanywhere(self) -> Label:
        is_profile = "Profile" in self.name
        of_type, kind = ("profile", "profile") if is_profile else ("trust_anchor", "trustAnchor")
        told = self.a[kind]
        own = {"id": told[f"{kind}Id"], "arn": told[f"{kind}Arn"], "name": told["name"]}
        return Label([Resource(f"aws_rolesanywhere_{of_type}", own)])

    def secretsmanager(self) -> Label:
        arn = self.a.get("arn") or self.a["aRN"]
        name = arn.split(":secret:")[1][:-7]
        secret = Resource("aws_secretsmanager_secret", {"id": arn, "arn": arn, "name": name})
        if self.name != "PutSecretValue":
            return Label([secret])
        own = {"id": f"{arn}|{self.q['clientRequestToken']}", "arn": arn, "secret_id": self.q["secretId"]}
        return Label([Resource("aws_secretsmanager_secret_version", own, secret)], [secret])

    def ssm(self) -> Label:
        if self.name == "UpdateInstanceAssociationStatus":
            identifier = self.q["associationId"]
            association = self.named(
                "aws_ssm_association", "ssm", "association/", identifier, "association_id"
            )
            return Label([], mentioned=[association])
        return Label([self.named("aws_ssm_parameter", "ssm", "parameter", self.q["name"])])
