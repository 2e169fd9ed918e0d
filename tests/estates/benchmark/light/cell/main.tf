terraform {
  required_providers {
    restapi = { source = "hashicorp/restapi" }
  }
}

variable "name" { type = string }

locals {
  settings = { owner = "platform", size = "small" }
}

resource "restapi_object" "network" {
  path = "/objects"
  data = jsonencode(merge(local.settings, { id = var.name }))
}

resource "restapi_object" "server" {
  count = 9
  path  = "/objects"
  data  = jsonencode(merge(local.settings, { id = "${restapi_object.network.id}-server-${count.index}" }))
}

resource "restapi_object" "volume" {
  count = 9
  path  = "/objects"
  data  = jsonencode(merge(local.settings, { id = "${restapi_object.server[count.index].id}-volume" }))
}
