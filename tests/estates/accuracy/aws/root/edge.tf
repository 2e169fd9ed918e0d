resource "aws_lb" "this" {
  name            = local.name
  subnets         = module.network.public_subnets
  security_groups = [module.firewall["web"].id]
  idle_timeout    = 60
}

resource "aws_lb_target_group" "this" {
  for_each    = toset(["blue", "green"])
  name        = each.key
  port        = 8080
  protocol    = "HTTP"
  target_type = "ip"
  vpc_id      = module.network.vpc_id
  health_check { path = "/healthz" }
}

resource "aws_lb_listener" "http" {
  load_balancer_arn = aws_lb.this.arn
  port              = 80
  protocol          = "HTTP"
  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.this["blue"].arn
  }
  lifecycle { ignore_changes = [default_action] }
}

resource "aws_route53_zone" "this" {
  name    = "shop.example.com"
  comment = "The shop"
}

resource "aws_route53_record" "this" {
  for_each = { api = "192.0.2.10", old = "192.0.2.11", www = "192.0.2.12" }
  zone_id  = aws_route53_zone.this.zone_id
  name     = "${each.key}.${aws_route53_zone.this.name}"
  type     = "A"
  ttl      = 300
  records  = [each.value]
}

resource "aws_apigatewayv2_api" "this" {
  name          = local.name
  protocol_type = "HTTP"
  description   = "For partners"
}

resource "aws_apigatewayv2_route" "orders" {
  api_id             = aws_apigatewayv2_api.this.id
  route_key          = "GET /orders"
  authorization_type = "AWS_IAM"
}
