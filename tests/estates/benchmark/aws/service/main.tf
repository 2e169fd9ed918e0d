variable "name" { type = string }
variable "vpc_id" { type = string }
variable "cidr_block" { type = string }

resource "aws_subnet" "this" {
  vpc_id     = var.vpc_id
  cidr_block = var.cidr_block
}

resource "aws_security_group" "this" {
  name   = var.name
  vpc_id = var.vpc_id
  ingress {
    from_port   = 8080
    to_port     = 8080
    protocol    = "tcp"
    cidr_blocks = [aws_subnet.this.cidr_block]
  }
}

resource "aws_s3_bucket" "this" { bucket = var.name }

resource "aws_iam_role" "this" {
  name = var.name
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "this" {
  name = "read"
  role = aws_iam_role.this.name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "s3:GetObject", Resource = "${aws_s3_bucket.this.arn}/*" }]
  })
}

resource "aws_cloudwatch_log_group" "this" {
  name              = var.name
  retention_in_days = 7
  tags              = { Team = "platform" }
}

resource "aws_ssm_parameter" "this" {
  name  = "/${var.name}/token"
  type  = "SecureString"
  value = "token of ${var.name}"
}
