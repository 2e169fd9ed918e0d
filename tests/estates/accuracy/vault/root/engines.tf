resource "vault_mount" "this" {
  for_each = {
    kv      = { type = "kv", options = { version = "2" } }
    legacy  = { type = "kv", options = { version = "1" } }
    pki     = { type = "pki", max_ttl = 315360000 }
    ssh     = { type = "ssh", max_ttl = 86400 }
    transit = { type = "transit" }
    unused  = { type = "totp" }
  }
  path                  = each.key
  type                  = each.value.type
  description           = "The ${each.key} engine"
  options               = try(each.value.options, null)
  max_lease_ttl_seconds = try(each.value.max_ttl, null)
}

resource "vault_kv_secret_backend_v2" "this" {
  mount        = vault_mount.this["kv"].path
  max_versions = 10
}

resource "vault_kv_secret_v2" "this" {
  for_each  = { release = "r${var.release}", retired = "unused", smtp = "first-smtp-password" }
  mount     = vault_kv_secret_backend_v2.this.mount
  name      = each.key
  data_json = jsonencode({ value = each.value })
}

resource "vault_kv_secret_v2" "placeholder" {
  mount     = vault_kv_secret_backend_v2.this.mount
  name      = "partner"
  data_json = jsonencode({ value = "set-me" })
  lifecycle { ignore_changes = [data_json] }
}

resource "vault_generic_secret" "webhook" {
  path      = "${vault_mount.this["legacy"].path}/webhook"
  data_json = jsonencode({ value = "first-webhook-key" })
}

resource "vault_transit_secret_backend_key" "this" {
  for_each           = { cards = null, orders = null, sessions = 86400 }
  backend            = vault_mount.this["transit"].path
  name               = each.key
  auto_rotate_period = each.value
}

resource "vault_pki_secret_backend_root_cert" "this" {
  backend     = vault_mount.this["pki"].path
  type        = "internal"
  common_name = "Shop root"
  key_type    = "ec"
  key_bits    = 256
  ttl         = "87600h"
}

resource "vault_pki_secret_backend_config_urls" "this" {
  backend              = vault_mount.this["pki"].path
  issuing_certificates = ["https://vault.example.com/v1/pki/ca"]
}

resource "vault_pki_secret_backend_role" "this" {
  for_each         = toset(["clients", "partners", "servers"])
  backend          = vault_pki_secret_backend_root_cert.this.backend
  name             = each.key
  allowed_domains  = ["${each.key}.example.com", "${each.key}.example.net"]
  allow_subdomains = true
  key_type         = "ec"
  key_bits         = 256
  max_ttl          = 2592000
}

resource "vault_pki_secret_backend_cert" "web" {
  backend     = vault_mount.this["pki"].path
  name        = vault_pki_secret_backend_role.this["servers"].name
  common_name = "web.servers.example.com"
  ttl         = "240h"
}

resource "vault_ssh_secret_backend_role" "operators" {
  backend                 = vault_mount.this["ssh"].path
  name                    = "operators"
  key_type                = "ca"
  allow_user_certificates = true
  allowed_users           = "operator"
}
