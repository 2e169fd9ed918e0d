locals {
  retention = 30
  hash_key  = "pk" # forces replacement
}
