# The module attaches these to nobody. `read` is a service's settings, and never the data that it holds.

locals {
  known = {
    acm = {
      read = ["DescribeCertificate", "List*"]
      tag  = ["AddTagsToCertificate", "RemoveTagsFromCertificate"]
    }
    autoscaling = { read = ["Describe*"], tag = ["CreateOrUpdateTags", "DeleteTags"] }
    cloudfront  = { read = ["Describe*", "Get*", "List*"], tag = ["TagResource", "UntagResource"] }
    cloudtrail  = { read = ["Describe*", "Get*Selectors", "GetTrail*", "List*"], tag = ["AddTags", "RemoveTags"] }
    cloudwatch  = { read = ["Describe*", "GetDashboard", "List*"], tag = ["TagResource", "UntagResource"] }
    dynamodb    = { read = ["Describe*", "GetResourcePolicy", "List*"], tag = ["TagResource", "UntagResource"] }
    ec2 = {
      read = ["Describe*", "GetEbs*", "GetManagedPrefixListEntries", "GetTransitGateway*", "SearchTransitGatewayRoutes"]
      tag  = ["CreateTags", "DeleteTags"]
    }
    ecr = {
      read = ["Describe*", "Get*Policy", "ListTagsForResource"]
      tag  = ["TagResource", "UntagResource"]
    }
    ecs                  = { read = ["Describe*", "List*"], tag = ["TagResource", "UntagResource"] }
    eks                  = { read = ["Describe*", "List*"], tag = ["TagResource", "UntagResource"] }
    elasticache          = { read = ["Describe*", "List*"], tag = ["AddTagsToResource", "RemoveTagsFromResource"] }
    elasticloadbalancing = { read = ["Describe*"], tag = ["AddTags", "RemoveTags"] }
    events               = { read = ["Describe*", "List*"], tag = ["TagResource", "UntagResource"] }
    # The tags of a role or a user can grant access, and driftd leaves them to a person.
    iam = {
      read = ["Get*", "List*"]
      tag  = ["TagInstanceProfile", "TagPolicy", "UntagInstanceProfile", "UntagPolicy"]
    }
    kms     = { read = ["DescribeKey", "GetKey*", "List*"], tag = ["TagResource", "UntagResource"] }
    lambda  = { read = ["Get*", "List*"], tag = ["TagResource", "UntagResource"] }
    logs    = { read = ["Describe*", "ListTags*"], tag = ["TagLogGroup", "TagResource", "UntagLogGroup", "UntagResource"] }
    rds     = { read = ["Describe*", "ListTagsForResource"], tag = ["AddTagsToResource", "RemoveTagsFromResource"] }
    route53 = { read = ["Get*", "List*"], tag = ["ChangeTagsForResource"] }
    s3 = {
      read = ["Get*Configuration", "GetAccountPublicAccessBlock", "GetBucket*", "ListBucket", "ListTagsForResource"]
      tag  = ["PutBucketTagging", "TagResource", "UntagResource"]
    }
    secretsmanager = {
      read = ["DescribeSecret", "GetResourcePolicy", "ListSecretVersionIds"]
      tag  = ["TagResource", "UntagResource"]
    }
    sns = { read = ["Get*", "List*"], tag = ["TagResource", "UntagResource"] }
    sqs = { read = ["GetQueue*", "ListQueue*"], tag = ["TagQueue", "UntagQueue"] }
    ssm = {
      read = ["Describe*", "GetDocument", "ListTagsForResource"]
      tag  = ["AddTagsToResource", "RemoveTagsFromResource"]
    }
  }

  services = setintersection(var.services, keys(local.known))
  actions = {
    for use in ["read", "tag"] : use => flatten([
      for service in local.services : formatlist("${service}:%s", local.known[service][use])
    ])
  }
  state_buckets = toset([for arn in var.state_object_arns : split("/", arn)[0]])
  lock_files    = toset([for arn in var.state_object_arns : "${arn}.tflock"])

  # A statement with no resource is left out.
  policies = {
    read-queue = [
      { Action = ["sqs:DeleteMessage", "sqs:GetQueueAttributes", "sqs:ReceiveMessage"], Resource = [local.queue_arn] },
    ]
    read-cloudtrail = [
      { Action = ["cloudtrail:LookupEvents"], Resource = ["*"] },
    ]
    scan = [
      { Action = local.actions.read, Resource = ["*"] },
      { Action = ["s3:ListBucket"], Resource = local.state_buckets },
      { Action = ["s3:GetObject"], Resource = setunion(var.state_object_arns, local.lock_files) },
      { Action = ["dynamodb:GetItem"], Resource = var.lock_table_arns },
      { Action = ["secretsmanager:GetSecretValue", "ssm:GetParameter", "ssm:GetParameters"], Resource = var.secret_arns },
      { Action = ["kms:Decrypt"], Resource = var.kms_key_arns },
    ]
    # Beside `scan`. A revert is an apply, so it takes the lock and writes the state.
    revert-tags = [
      { Action = local.actions.tag, Resource = ["*"] },
      { Action = ["s3:PutObject"], Resource = setunion(var.state_object_arns, local.lock_files) },
      { Action = ["s3:DeleteObject"], Resource = local.lock_files },
      { Action = ["dynamodb:DeleteItem", "dynamodb:PutItem"], Resource = var.lock_table_arns },
      { Action = ["kms:GenerateDataKey"], Resource = var.kms_key_arns },
    ]
  }
}

resource "aws_iam_policy" "this" {
  for_each = toset(["read-queue", "read-cloudtrail", "scan", "revert-tags"])

  name = "${var.name}-${each.key}"
  tags = var.tags
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      for statement in local.policies[each.key] : merge(statement, { Effect = "Allow" })
      if length(statement.Resource) > 0
    ]
  })

  lifecycle {
    precondition {
      condition     = length(local.services) == length(var.services)
      error_message = "`services` can have ${join(", ", keys(local.known))}. For another, attach a policy of your own."
    }
  }
}
