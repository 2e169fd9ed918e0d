# Deployed with one major version of the provider, and read with the next.

terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "5.100.0" }
  }
}

provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}

resource "aws_cloudwatch_log_group" "app" {
  count = 3
  name  = "upgrade-${count.index}"
  tags  = { Owner = "platform" }
}

resource "aws_security_group" "web" {
  name = "upgrade-web"
}

resource "aws_sns_topic" "events" {
  name = "upgrade-events"
}
