apiVersion: v1
kind: Secret
metadata:
  name: app
stringData:
  licence: {{ .Values.licence }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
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
