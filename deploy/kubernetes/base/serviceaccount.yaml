# Bind your cloud's workload identity to this account. driftd itself never calls the Kubernetes API.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: driftd
automountServiceAccountToken: false
