locals {
  policies = {
    boundary = { actions = ["s3:*", "logs:*"] }
    read     = { actions = ["s3:GetObject"] }
    write    = { actions = ["s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"] }
    squad    = { actions = ["secretsmanager:GetSecretValue"], conditions = { "aws:ResourceTag/Squad" = "payments" } }
  }
}

data "aws_iam_policy_document" "this" {
  for_each = local.policies
  statement {
    actions   = each.value.actions
    resources = ["*"]
    dynamic "condition" {
      for_each = try(each.value.conditions, {})
      content {
        test     = "StringEquals"
        variable = condition.key
        values   = [condition.value]
      }
    }
  }
}

resource "aws_iam_policy" "this" {
  for_each = local.policies
  name     = "${local.name}-${each.key}"
  policy   = data.aws_iam_policy_document.this[each.key].json
}

resource "aws_iam_user" "this" {
  for_each = toset(["contractor", "operator"])
  name     = each.key
}

resource "aws_iam_access_key" "contractor" {
  user   = aws_iam_user.this["contractor"].name
  status = "Inactive"
}

resource "aws_iam_group" "admins" { name = "admins" }

resource "aws_iam_group_membership" "admins" {
  name  = "admins"
  group = aws_iam_group.admins.name
  users = [aws_iam_user.this["operator"].name]
}

resource "aws_iam_account_password_policy" "this" {
  minimum_password_length = 16
  require_symbols         = true
}

resource "aws_kms_key" "this" {
  for_each            = toset(["backups", "data", "exports", "logs"])
  description         = "${local.name} ${each.key}"
  enable_key_rotation = true
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "kms:*", Resource = "*", Principal = { AWS = "arn:aws:iam::${local.account}:root" } }]
  })
}

resource "aws_secretsmanager_secret" "this" {
  for_each    = { gateway = { Squad = "payments" }, partner = {}, smtp = {} }
  name        = "${local.name}/${each.key}"
  description = "Credentials for ${each.key}"
  tags        = merge(local.tags, each.value)
}

resource "aws_secretsmanager_secret_version" "placeholder" {
  secret_id     = aws_secretsmanager_secret.this["partner"].id
  secret_string = "set-me"
  lifecycle { ignore_changes = [secret_string] }
}

resource "aws_secretsmanager_secret_version" "smtp" {
  secret_id     = aws_secretsmanager_secret.this["smtp"].id
  secret_string = "first-smtp-password"
}

resource "aws_ssm_parameter" "this" {
  for_each = {
    page_size   = { value = "50" }
    signing_key = { value = "first-signing-key", secure = true }
    release     = { value = "r${var.release}" }
  }
  name           = "/${local.name}/${each.key}"
  type           = try(each.value.secure, false) ? "SecureString" : "String"
  value          = try(each.value.secure, false) ? each.value.value : null
  insecure_value = try(each.value.secure, false) ? null : each.value.value
}

resource "aws_ssm_parameter" "image" {
  name  = "/${local.name}/image"
  type  = "String"
  value = "none"
  lifecycle { ignore_changes = [value] }
}

resource "aws_cognito_user_pool" "customers" { name = "customers" }

resource "aws_cognito_user_pool_client" "web" {
  name          = "web"
  user_pool_id  = aws_cognito_user_pool.customers.id
  callback_urls = ["https://shop.example.com/login"]
}
