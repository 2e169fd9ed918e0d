apiVersion: v1
kind: Service
metadata:
  name: driftd
spec:
  selector: { app.kubernetes.io/name: driftd }
  # A planned revert waits in the replica that made it.
  sessionAffinity: ClientIP
  ports:
    - { name: http, port: 8470, targetPort: http }
