output "queue_url" {
  description = "For `queue_url` in [[events]]."
  value       = aws_sqs_queue.events.url
}

output "policy_arns" {
  description = "By name: read-queue, read-cloudtrail, scan and revert-tags."
  value       = { for name, policy in aws_iam_policy.this : name => policy.arn }
}
