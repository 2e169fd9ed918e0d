apiVersion: v1
kind: Secret
metadata:
  name: app
  labels: { app.kubernetes.io/managed-by: Helm }
stringData:
  licence: {{ .Values.licence }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
  labels: { app.kubernetes.io/managed-by: Helm }
spec:
  selector:
    matchLabels: { app: app }
  template:
    metadata:
      labels: { app: app }
    spec:
      containers:
        - name: main
          image: registry.invalid/app:1
