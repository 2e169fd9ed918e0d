apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: { app.kubernetes.io/managed-by: Helm }
spec:
  selector:
    matchLabels: { app: {{ .Release.Name }} }
  template:
    metadata:
      labels: { app: {{ .Release.Name }} }
    spec:
      containers:
        - { name: main, image: {{ .Values.image | quote }} }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: { app.kubernetes.io/managed-by: Helm }
spec:
  type: {{ .Values.service.type }}
  selector: { app: {{ .Release.Name }} }
  ports: [{ port: 80 }]
