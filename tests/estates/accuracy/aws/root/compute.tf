data "aws_ami" "linux" {
  most_recent = true
  owners      = ["amazon"]
  filter {
    name   = "name"
    values = ["amzn2-ami-hvm-*-x86_64-gp2"]
  }
}

resource "aws_instance" "this" {
  for_each      = { app = {}, bastion = {}, build = { Schedule = "office-hours" } }
  ami           = data.aws_ami.linux.id
  instance_type = "t3.small"
  subnet_id     = module.network.private_subnets[1]
  tags          = merge(local.tags, each.value, { Name = each.key })
  metadata_options {
    http_endpoint = "enabled"
    http_tokens   = "required"
  }
}

resource "aws_ebs_volume" "this" {
  for_each          = { archive = 100, search = 20 }
  availability_zone = "us-east-1a"
  size              = each.value
  encrypted         = true
  tags              = { Name = each.key }
}

resource "aws_ebs_encryption_by_default" "this" { enabled = true }

resource "aws_security_group" "office" {
  name   = "${local.name}-office"
  vpc_id = module.network.vpc_id
  dynamic "ingress" {
    for_each = [22, 443]
    content {
      from_port   = ingress.value
      to_port     = ingress.value
      protocol    = "tcp"
      cidr_blocks = ["198.51.100.0/24"]
    }
  }
}

resource "aws_security_group" "admin" {
  name   = "${local.name}-admin"
  vpc_id = module.network.vpc_id
}

resource "aws_vpc_security_group_ingress_rule" "admin" {
  for_each          = { metrics = 9100, ssh = 22 }
  security_group_id = aws_security_group.admin.id
  description       = each.key
  ip_protocol       = "tcp"
  from_port         = each.value
  to_port           = each.value
  cidr_ipv4         = "10.20.0.0/16"
}

resource "aws_ecr_repository" "this" {
  for_each = toset(["api", "tools"])
  name     = "${local.name}/${each.key}"
  image_scanning_configuration { scan_on_push = each.key == "api" }
}

resource "aws_ecr_repository_policy" "api" {
  repository = aws_ecr_repository.this["api"].name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Sid = "Pull", Effect = "Allow", Action = "ecr:BatchGetImage", Principal = { AWS = module.role["ci"].arn } }]
  })
}

resource "aws_ecs_cluster" "this" {
  name = local.name
  setting {
    name  = "containerInsights"
    value = "enabled"
  }
}

resource "aws_ecs_task_definition" "this" {
  for_each              = toset(["api", "indexer"])
  family                = each.key
  network_mode          = "awsvpc"
  container_definitions = jsonencode([{ name = each.key, image = "shop/${each.key}:1", memory = 256, essential = true }])
}

resource "aws_ecs_service" "api" {
  name            = "api"
  cluster         = aws_ecs_cluster.this.id
  task_definition = aws_ecs_task_definition.this["api"].arn
  desired_count   = 2
  network_configuration {
    subnets         = module.network.private_subnets
    security_groups = [module.firewall["web"].id]
  }
  lifecycle { ignore_changes = [desired_count, task_definition] }
}

resource "aws_ecs_service" "indexer" {
  name            = "indexer"
  cluster         = aws_ecs_cluster.this.id
  task_definition = aws_ecs_task_definition.this["indexer"].arn
  desired_count   = 2
  network_configuration {
    subnets         = module.network.private_subnets
    security_groups = [module.firewall["web"].id]
  }
}
