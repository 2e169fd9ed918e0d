locals {
  roles = {
    deployer = [{ groups = ["apps"], resources = ["deployments"], verbs = ["get", "patch", "delete"] }]
    viewer   = [{ groups = [""], resources = ["pods"], verbs = ["get", "list"] }]
  }
  policies = { api = [8080, 9090], cart = [8080], search = [8080] }
}

resource "kubernetes_service_account_v1" "this" {
  for_each = toset(["batch", "ci", "web"])
  metadata {
    name      = each.key
    namespace = local.namespace
    labels    = local.labels
  }
  automount_service_account_token = each.key == "web" ? false : null
}

resource "kubernetes_secret_v1" "ci_token" {
  type = "kubernetes.io/service-account-token"
  metadata {
    name        = "ci-token"
    namespace   = local.namespace
    annotations = { "kubernetes.io/service-account.name" = kubernetes_service_account_v1.this["ci"].metadata[0].name }
  }
}

resource "kubernetes_role_v1" "this" {
  for_each = local.roles
  metadata {
    name      = each.key
    namespace = local.namespace
  }
  dynamic "rule" {
    for_each = each.value
    content {
      api_groups     = rule.value.groups
      resources      = rule.value.resources
      verbs          = rule.value.verbs
      resource_names = try(rule.value.names, null)
    }
  }
}

resource "kubernetes_role_binding_v1" "this" {
  for_each = { deployer = ["developers", "contractors"], viewer = ["support"] }
  metadata {
    name      = each.key
    namespace = local.namespace
  }
  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "Role"
    name      = kubernetes_role_v1.this[each.key].metadata[0].name
  }
  dynamic "subject" {
    for_each = each.value
    content {
      kind = "Group"
      name = subject.value
    }
  }
}

resource "kubernetes_cluster_role_v1" "monitoring" {
  metadata { name = "monitoring" }
  aggregation_rule {
    cluster_role_selectors { match_labels = { aggregate-to-monitoring = "true" } }
  }
}

resource "kubernetes_cluster_role_v1" "auditor" {
  metadata { name = "auditor" }
  rule {
    api_groups = [""]
    resources  = ["events"]
    verbs      = ["list"]
  }
}

resource "kubernetes_cluster_role_binding_v1" "admins" {
  metadata { name = "admins" }
  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "ClusterRole"
    name      = "cluster-admin"
  }
  subject {
    kind = "Group"
    name = "platform"
  }
}

resource "kubernetes_network_policy_v1" "this" {
  for_each = local.policies
  metadata {
    name      = each.key
    namespace = local.namespace
  }
  spec {
    policy_types = ["Ingress"]
    pod_selector { match_labels = { app = each.key } }
    ingress {
      from {
        namespace_selector { match_labels = { zone = "trusted" } }
      }
      dynamic "ports" {
        for_each = each.value
        content {
          port     = ports.value
          protocol = "TCP"
        }
      }
    }
  }
}
