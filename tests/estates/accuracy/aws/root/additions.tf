# Objects to which people and services add what no plan shows.

resource "aws_iam_user" "staff" {
  for_each = toset(["analyst", "backup", "deployer", "intern", "mailer", "newcomer", "tester"])
  name     = each.key
}

resource "aws_iam_group" "team" {
  for_each = toset(["auditors", "developers", "finance", "support"])
  name     = each.key
}

resource "aws_iam_user_group_membership" "tester" {
  user   = aws_iam_user.staff["tester"].name
  groups = [for name in slice(["auditors", "support"], 0, var.release) : aws_iam_group.team[name].name]
}

resource "aws_iam_access_key" "tester" {
  count = var.release
  user  = aws_iam_user.staff["tester"].name
}

resource "aws_route53_zone" "other" {
  for_each = toset(["cluster", "partners", "status"])
  name     = "${each.key}.example.com"
}

resource "aws_route53_record" "release" {
  count   = var.release - 1
  zone_id = aws_route53_zone.other["cluster"].zone_id
  name    = "*.Next"
  type    = "A"
  ttl     = 300
  records = ["192.0.2.20"]
}

resource "aws_lb" "internal" {
  name     = "${local.name}-internal"
  internal = true
  subnets  = module.network.public_subnets
}

resource "aws_lb_listener" "internal" {
  load_balancer_arn = aws_lb.internal.arn
  port              = 80
  protocol          = "HTTP"
  default_action {
    type = "fixed-response"
    fixed_response {
      content_type = "text/plain"
      status_code  = "404"
    }
  }
}

module "hook" {
  source   = "./modules/function"
  for_each = toset(["billing", "export"])
  name     = "${local.name}-${each.key}"
  role     = module.role["runtime"].arn
  package  = "${path.module}/function.zip"
}

resource "aws_sns_topic" "feed" {
  for_each = toset(["incidents", "payments"])
  name     = each.key
}

resource "aws_kms_key" "granted" {
  for_each    = toset(["ledger", "volumes"])
  description = "${local.name} ${each.key}"
}
