resource "aws_iam_user_policy_attachment" "ci" {
  count      = local.count
  user       = aws_iam_user.ci.name
  policy_arn = aws_iam_policy.this["read"].arn
}

resource "aws_iam_group_policy_attachment" "ops" {
  count      = local.count
  group      = aws_iam_group.ops.name
  policy_arn = aws_iam_policy.this["read"].arn
}

resource "aws_iam_policy_attachment" "shared" {
  count      = local.count
  name       = "shared"
  users      = [aws_iam_user.ci.name]
  groups     = [aws_iam_group.ops.name]
  policy_arn = aws_iam_policy.this["shared"].arn
}

resource "aws_iam_user_policy_attachments_exclusive" "strict" {
  count       = local.count
  user_name   = aws_iam_user.strict.name
  policy_arns = [aws_iam_policy.this["read"].arn]
}

resource "aws_iam_user_policy" "ci" {
  count       = local.count
  user        = aws_iam_user.ci.name
  name_prefix = "read-"
  policy      = local.read
}

resource "aws_iam_group_policy" "ops" {
  count  = local.count
  group  = aws_iam_group.ops.name
  policy = local.read
}

resource "aws_iam_user_group_membership" "strict" {
  count  = local.count
  user   = aws_iam_user.strict.name
  groups = [aws_iam_group.ops.name, "outside"]
}

resource "aws_iam_group_membership" "strict" {
  count = local.count
  name  = "strict"
  group = aws_iam_group.strict.name
  users = [aws_iam_user.ci.name]
}

resource "aws_iam_access_key" "ci" {
  count = local.count
  user  = aws_iam_user.ci.name
}

resource "aws_iam_user_login_profile" "strict" {
  count = local.count
  user  = aws_iam_user.strict.name
}

resource "aws_route53_record" "spelled" {
  for_each = toset(var.children ? ["", "relative", "*.wild", "UPPER.example.com", "dotted.example.com."] : [])
  zone_id  = aws_route53_zone.main.zone_id
  name     = each.key
  type     = "A"
  ttl      = 60
  records  = ["192.0.2.1"]
}

resource "aws_route53_record" "weighted" {
  count          = local.count
  zone_id        = aws_route53_zone.main.zone_id
  name           = "api"
  type           = "A"
  set_identifier = "Blue_1"
  ttl            = 60
  records        = ["192.0.2.1"]
  weighted_routing_policy { weight = 1 }
}

resource "aws_alb_listener" "other" {
  count             = local.count
  load_balancer_arn = aws_alb.web.arn
  port              = 81
  protocol          = "HTTP"
  default_action {
    type = "fixed-response"
    fixed_response {
      content_type = "text/plain"
      status_code  = "404"
    }
  }
}

resource "aws_alb_listener_rule" "health" {
  count        = local.count
  listener_arn = aws_lb_listener.http.arn
  priority     = 10
  condition {
    path_pattern { values = ["/health"] }
  }
  action {
    type = "fixed-response"
    fixed_response {
      content_type = "text/plain"
      status_code  = "200"
    }
  }
}

resource "aws_lambda_permission" "by_arn" {
  count         = local.count
  function_name = aws_lambda_function.this["api"].arn
  action        = "lambda:InvokeFunction"
  principal     = "sns.amazonaws.com"
  source_arn    = aws_sns_topic.orders.arn
}

resource "aws_lambda_function_url" "public" {
  count              = local.count
  function_name      = aws_lambda_function.this["public"].function_name
  authorization_type = "NONE"
}

resource "aws_lambda_alias" "live" {
  count            = local.count
  name             = "live"
  function_name    = aws_lambda_function.this["public"].arn
  function_version = "$LATEST"
}

resource "aws_sns_topic_subscription" "api" {
  count     = local.count
  topic_arn = aws_sns_topic.orders.arn
  protocol  = "lambda"
  endpoint  = aws_lambda_function.this["api"].arn
}

resource "aws_kms_grant" "api" {
  count             = local.count
  key_id            = aws_kms_key.data.arn
  grantee_principal = aws_iam_role.api.arn
  operations        = ["Decrypt"]
}

resource "aws_cloudwatch_event_target" "orders" {
  count = local.count
  rule  = aws_cloudwatch_event_rule.nightly.name
  arn   = aws_sns_topic.orders.arn
}
