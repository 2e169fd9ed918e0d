apiVersion: v1
kind: Service
metadata:
  name: driftd
spec:
  selector: { app.kubernetes.io/name: driftd }
  ports:
    - { name: http, port: 8470, targetPort: http }
