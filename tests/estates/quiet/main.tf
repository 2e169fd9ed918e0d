# Things that make an engine report drift where there is none.

terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
  default_tags { tags = { Env = "lab", Team = "shop" } }
}

resource "aws_cloudwatch_log_group" "app" {
  count = 4
  name  = "quiet-${count.index}"
}

resource "aws_security_group" "web" {
  name = "quiet-web"
}

resource "aws_vpc_security_group_ingress_rule" "web" {
  for_each          = toset(["80", "443"])
  security_group_id = aws_security_group.web.id
  from_port         = each.key
  to_port           = each.key
  ip_protocol       = "tcp"
  cidr_ipv4         = "10.0.0.0/8"
}

data "aws_ssm_parameter" "release" {
  name = "/quiet/release"
}

check "release" {
  data "aws_ssm_parameter" "checked" {
    name = "/quiet/release"
  }

  assert {
    condition     = data.aws_ssm_parameter.checked.type == "String"
    error_message = "The release is not plain text."
  }
}
