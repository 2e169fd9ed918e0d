resource "aws_db_subnet_group" "this" {
  name        = local.name
  description = "Private subnets"
  subnet_ids  = module.network.private_subnets
  tags        = local.tags
}

resource "aws_kinesis_stream" "this" {
  for_each        = { clicks = null, payments = aws_kms_key.this["data"].id }
  name            = each.key
  shard_count     = 1
  encryption_type = each.key == "payments" ? "KMS" : null
  kms_key_id      = each.value
}

resource "aws_sqs_queue" "this" {
  for_each = {
    emails   = { visibility = 60 }
    invoices = {}
    orders   = {}
    retired  = {}
  }
  name                       = each.key
  visibility_timeout_seconds = try(each.value.visibility, null)
  tags                       = local.tags
}

resource "aws_sns_topic" "this" {
  for_each          = { alerts = null, receipts = "alias/aws/sns" }
  name              = each.key
  kms_master_key_id = each.value
}

resource "aws_sns_topic_policy" "alerts" {
  arn = aws_sns_topic.this["alerts"].arn
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sns:Publish"
      Resource  = aws_sns_topic.this["alerts"].arn
      Principal = { Service = "cloudwatch.amazonaws.com" }
    }]
  })
}

resource "aws_sns_topic_subscription" "receipts" {
  topic_arn = aws_sns_topic.this["receipts"].arn
  protocol  = "sqs"
  endpoint  = aws_sqs_queue.this["invoices"].arn
}
