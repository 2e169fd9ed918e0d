# 19 resources for each cell.
terraform {
  required_providers {
    restapi = { source = "hashicorp/restapi" }
  }
}

variable "cloud" { type = string }
variable "cells" { type = number }

provider "restapi" { uri = var.cloud }

module "cell" {
  source   = "./cell"
  for_each = toset(formatlist("cell%05d", range(var.cells)))
  name     = each.key
}
