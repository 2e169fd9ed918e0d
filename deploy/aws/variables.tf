variable "name" {
  description = "Of the rule and the queue, and the start of the policies' names. IAM is global, so give each region its own."
  type        = string
  default     = "driftd"
}

variable "services" {
  description = "The services that the stacks manage, by their IAM prefixes. policies.tf lists those that it knows."
  type        = set(string)

  validation {
    condition     = length(var.services) > 0
    error_message = "Name at least one service, such as \"ec2\"."
  }
}

variable "state_object_arns" {
  description = "The states in S3, such as \"arn:aws:s3:::states/prod/*\"."
  type        = set(string)
  default     = []
}

variable "lock_table_arns" {
  description = "The DynamoDB tables that lock those states."
  type        = set(string)
  default     = []
}

variable "secret_arns" {
  description = "The SSM parameters and secrets whose values the stacks manage or read. A scan can read no other."
  type        = set(string)
  default     = []
}

variable "kms_key_arns" {
  description = "Your own keys that encrypt those states and secrets."
  type        = set(string)
  default     = []
}

variable "tags" {
  description = "For all that the module makes."
  type        = map(string)
  default     = {}
}
