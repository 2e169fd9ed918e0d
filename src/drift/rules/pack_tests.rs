//! The packs that no test can run against the real service, and what the others' estates leave out.

use serde_json::{Value, json};

use super::Rules;
use super::value_tests::rated;
use crate::drift::model::finding::Severity::{self, High, Low, Medium};

const EXPOSES: (Severity, bool) = (High, true);
const HIGH: (Severity, bool) = (High, false);
const MEDIUM: (Severity, bool) = (Medium, false);

/// A type with a dotted path, two values, and the ratings of the way there and of the way back.
type Case = (&'static str, Value, Value, [(Severity, bool); 2]);

fn check(cases: Vec<Case>) {
    let rules = Rules::new(Vec::new()).unwrap();
    let mut wrong = Vec::new();
    for (place, one, other, expected) in cases {
        let (resource_type, path) = place.split_once(' ').unwrap();
        let [one, other] =
            [one, other].map(|value| path.rsplit('.').fold(value, |inner, key| json!({ key: inner })));
        let got = [(&one, &other), (&other, &one)].map(|(before, after)| {
            let rating = rated(&rules, resource_type, before, after);
            (rating.severity.unwrap(), rating.exposes)
        });
        if got != expected {
            wrong.push(format!("{place}: {got:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn opens(place: &'static str, closed: impl Into<Value>, open: impl Into<Value>) -> Case {
    (place, closed.into(), open.into(), [EXPOSES, MEDIUM])
}

fn is(place: &'static str, rating: (Severity, bool)) -> Case {
    (place, json!("a"), json!("b"), [rating, rating])
}

#[test]
fn github_pages_for_what_opens_a_repository() {
    let reviews = json!([{ "required_approving_review_count": 2 }]);
    check(vec![
        opens("github_repository visibility", "private", "public"),
        opens("github_repository visibility", "internal", "public"),
        opens("github_repository security_and_analysis.secret_scanning.status", "enabled", "disabled"),
        opens("github_membership role", "member", "admin"),
        opens("github_team_repository permission", "pull", "push"),
        opens("github_team_members members", json!([]), json!([{ "username": "a" }])),
        opens("github_branch_protection enforce_admins", true, false),
        opens("github_branch_protection allows_force_pushes", false, true),
        opens("github_branch_protection required_pull_request_reviews", reviews, json!([])),
        opens("github_repository_ruleset enforcement", "active", "evaluate"),
        opens("github_repository_ruleset bypass_actors", json!([]), json!([{ "actor_id": 5 }])),
        opens("github_repository_deploy_key read_only", true, false),
        opens("github_actions_organization_secret visibility", "selected", "all"),
        is("github_actions_secret remote_updated_at", HIGH),
        is("github_repository_webhook configuration.url", EXPOSES),
        is("github_repository description", (Low, false)),
    ]);
}

#[test]
fn cloudflare_is_rated_alike_under_both_versions_names() {
    check(vec![
        opens("cloudflare_record proxied", true, false),
        opens("cloudflare_dns_record proxied", true, false),
        is("cloudflare_record value", HIGH),
        is("cloudflare_dns_record content", HIGH),
        opens("cloudflare_zone_settings_override settings.ssl", "strict", "flexible"),
        opens("cloudflare_zone_setting value", "strict", "flexible"),
        opens("cloudflare_zone paused", false, true),
        opens("cloudflare_logpush_job enabled", true, false),
        opens("cloudflare_r2_managed_domain enabled", false, true),
        ("cloudflare_access_policy decision", json!("deny"), json!("bypass"), [EXPOSES, HIGH]),
        ("cloudflare_zero_trust_access_policy decision", json!("deny"), json!("bypass"), [EXPOSES, HIGH]),
        ("cloudflare_ruleset rules.action", json!("block"), json!("log"), [EXPOSES, HIGH]),
        is("cloudflare_dns_record comment", (Low, false)),
    ]);
}

#[test]
fn datadog_pages_for_what_stops_recording() {
    check(vec![
        opens("datadog_security_monitoring_rule enabled", true, false),
        opens("datadog_logs_index retention_days", 30, 3),
        opens("datadog_logs_index exclusion_filter", json!([]), json!([{ "name": "a", "is_enabled": true }])),
        opens("datadog_user roles", json!(["a"]), json!(["a", "b"])),
        opens("datadog_synthetics_test status", "live", "paused"),
        is("datadog_monitor message", MEDIUM),
    ]);
}

#[test]
fn entra_id_pages_for_what_admits_somebody() {
    check(vec![
        opens("azuread_group members", json!(["a"]), json!(["a", "b"])),
        opens("azuread_application web.redirect_uris", json!([]), json!(["https://example.com"])),
        opens("azuread_application sign_in_audience", "AzureADMyOrg", "AzureADMultipleOrgs"),
        opens("azuread_service_principal app_role_assignment_required", true, false),
        opens("azuread_user account_enabled", false, true),
        opens("azuread_conditional_access_policy state", "enabled", "disabled"),
        opens("azuread_conditional_access_policy conditions.users.excluded_users", json!([]), json!(["a"])),
        opens(
            "azuread_conditional_access_policy grant_controls.built_in_controls",
            json!(["mfa"]),
            json!([]),
        ),
        is("azuread_application_federated_identity_credential subject", EXPOSES),
        is("azuread_user department", MEDIUM),
    ]);
}

#[test]
fn vault_pages_for_a_login_that_admits_more() {
    check(vec![
        opens(
            "vault_kubernetes_auth_backend_role bound_service_account_names",
            json!(["a"]),
            json!(["a", "*"]),
        ),
        opens("vault_jwt_auth_backend_role bound_claims", json!({ "ref": "main" }), json!({})),
        opens("vault_ldap_auth_backend insecure_tls", false, true),
        opens("vault_auth_backend tune.listing_visibility", "hidden", "unauth"),
        opens("vault_approle_auth_backend_role bind_secret_id", true, false),
        opens("vault_approle_auth_backend_role token_bound_cidrs", json!(["10.0.0.0/8"]), json!([])),
        opens("vault_database_secret_backend_connection allowed_roles", json!(["a"]), json!(["a", "*"])),
        is("vault_jwt_auth_backend oidc_discovery_url", HIGH),
        is("vault_mount accessor", HIGH),
    ]);
}
