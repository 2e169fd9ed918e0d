provider "helm" {
  alias       = "objects"
  experiments = { manifest = true }
}

resource "helm_release" "shop" {
  for_each = toset(["published", "upgraded"])
  name     = each.key
  chart    = "./chart"
  wait     = false
}

resource "helm_release" "shipped" {
  name  = "shipped"
  chart = "./chart"
  wait  = false
  set   = [{ name = "image", value = "example.invalid/shop:1" }]
  lifecycle { ignore_changes = [set] }
}

resource "helm_release" "watched" {
  provider = helm.objects
  name     = "watched"
  chart    = "./chart"
  wait     = false
}
