locals {
  retention = 7
  hash_key  = "id"
}

resource "aws_cloudwatch_log_group" "dropped" {
  name = "dropped"
  tags = { A = "a" }
}
