# One PostgreSQL, without backups. With a managed database, leave this file out.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: driftd-postgres
spec:
  serviceName: driftd-postgres
  selector:
    matchLabels: { app.kubernetes.io/name: driftd-postgres }
  template:
    metadata:
      labels: { app.kubernetes.io/name: driftd-postgres }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: postgres
          image: postgres:18
          env:
            - { name: POSTGRES_USER, value: driftd }
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: { name: driftd-postgres, key: password }
          ports:
            - { name: postgres, containerPort: 5432 }
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=driftd]
          resources:
            requests: { cpu: 100m, memory: 512Mi }
            limits: { cpu: "2", memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/postgresql }
            - { name: socket, mountPath: /var/run/postgresql }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: socket, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: driftd-postgres
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: driftd-postgres }
  ports:
    - { name: postgres, port: 5432, targetPort: postgres }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: driftd-postgres
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: driftd-postgres }
  ingress:
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: driftd }
      ports:
        - port: postgres
