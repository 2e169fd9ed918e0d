resource "aws_cloudwatch_log_group" "this" {
  for_each          = { app = 30, audit = 365, debug = 7 }
  name              = "/${local.name}/${each.key}"
  retention_in_days = each.value
  tags              = local.tags
}

resource "aws_cloudwatch_event_rule" "this" {
  for_each            = { cleanup = "rate(1 day)", digest = "rate(1 hour)" }
  name                = each.key
  description         = "Starts the ${each.key}"
  schedule_expression = each.value
}

resource "aws_cloudwatch_event_target" "cleanup" {
  rule      = aws_cloudwatch_event_rule.this["cleanup"].name
  target_id = "queue"
  arn       = aws_sqs_queue.this["orders"].arn
}

resource "aws_config_configuration_recorder" "this" {
  name     = local.name
  role_arn = module.role["runtime"].arn
}

resource "aws_config_delivery_channel" "this" {
  name           = aws_config_configuration_recorder.this.name
  s3_bucket_name = module.bucket["logs"].id
}

resource "aws_config_configuration_recorder_status" "this" {
  name       = aws_config_delivery_channel.this.name
  is_enabled = true
}

resource "aws_guardduty_detector" "this" {
  enable                       = true
  finding_publishing_frequency = "SIX_HOURS"
}
