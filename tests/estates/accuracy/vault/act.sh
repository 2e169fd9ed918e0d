#!/usr/bin/env bash
# What happens to the Vault estate outside the engine. Run in its root module.
# usage: act.sh prepare|use|edit
set -euo pipefail

# usage: stored TYPE ATTRIBUTE   (of the only resource of that type)
stored() {
  python - "$@" <<'PYTHON'
import json, sys
(resource,) = [r for r in json.load(open("terraform.tfstate"))["resources"] if r["type"] == sys.argv[1]]
print(resource["instances"][0]["attributes"][sys.argv[2]])
PYTHON
}

use() {
  vault write auth/approle/login role_id="$(vault read -field=role_id auth/approle/role/api/role-id)" \
    secret_id="$(stored vault_approle_auth_backend_role_secret_id secret_id)"
  vault write auth/userpass/login/oncall password=first-login-password
  vault token create -role=cron -policy=deployer
  vault token renew -increment=48h "$(stored vault_token client_token)"
  vault kv put kv/api/cache value=written-by-the-app
  vault kv put kv/partner value=the-partner-token
  vault write transit/encrypt/orders plaintext=b3JkZXI=
  # As the key's own period would, a day later.
  vault write -force transit/keys/sessions/rotate
  vault write pki/issue/servers common_name=api.servers.example.com ttl=1h
  vault read pki/crl/rotate
}

edit() {
  { vault policy read operator; echo 'path "*" { capabilities = ["create", "read", "update", "sudo"] }'; } |
    vault policy write operator -
  vault policy read deployer | sed 's/, "delete"//' | vault policy write deployer -
  vault policy read app-web | sed 's|kv/data/web/|kv/data/|' | vault policy write app-web -
  vault policy delete retired
  vault audit disable main

  vault auth tune -description="Logins for people" userpass
  vault write auth/approle/role/batch token_policies=app-batch
  vault write auth/approle/role/mailer token_ttl=300
  vault write auth/approle/role/reports secret_id_bound_cidrs=0.0.0.0/0
  vault write auth/approle/role/search token_ttl=2592000
  vault write auth/approle/role/web token_policies=app-web,operator
  vault write auth/approle/role/worker bind_secret_id=false
  vault write auth/userpass/users/support token_policies=auditor,operator
  vault write auth/token/roles/ci allowed_policies=deployer,operator
  vault write auth/ldap/config insecure_tls=true
  vault write auth/ldap/groups/developers policies=deployer,operator

  local contractor oncall
  contractor=$(vault read -field=id identity/entity/name/contractor)
  oncall=$(vault read -field=id identity/entity/name/oncall)
  vault write identity/entity/name/contractor disabled=false
  vault write identity/entity/name/support metadata="desk=second floor"
  vault write identity/group/name/admins member_entity_ids="$oncall,$contractor"
  vault read -field=policy sys/policies/password/standard | sed 's/length = 32/length = 48/' |
    vault write sys/policies/password/standard policy=-
  vault write sys/quotas/rate-limit/global rate=4000

  vault secrets tune -description="Old secrets" legacy
  vault secrets tune -max-lease-ttl=1h ssh
  vault secrets disable unused
  vault write kv/config max_versions=20
  vault kv put kv/smtp value=second-smtp-password
  vault kv metadata delete kv/retired
  vault kv put legacy/webhook value=second-webhook-key
  vault write transit/keys/cards/config exportable=true
  vault write pki/config/urls issuing_certificates=https://pki.example.com/ca
  vault patch pki/roles/clients allow_any_name=true
  vault patch pki/roles/partners allowed_domains=partners.example.com
  vault write ssh/roles/operators key_type=ca allow_user_certificates=true allowed_users='*'
}

prepare() { :; }

"$1"
