apiVersion: apps/v1
kind: Deployment
metadata:
  name: driftd
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: driftd }
  template:
    metadata:
      labels: { app.kubernetes.io/name: driftd }
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: driftd }
      serviceAccountName: driftd
      enableServiceLinks: false
      # An apply gets 5 minutes to finish and 4 more to save its state; then its result is checked.
      terminationGracePeriodSeconds: 900
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: driftd
          image: driftd
          args: [run]
          env:
            - { name: DRIFTD_CONFIG, value: /etc/driftd/driftd.toml }
            - { name: DRIFTD_DATA_DIR, value: /var/lib/driftd/data }
            - { name: DRIFTD_LOG_FORMAT, value: json }
            - { name: HOME, value: /var/lib/driftd }
            - { name: TMPDIR, value: /tmp }
          envFrom:
            # Cloud credentials and TF_VAR_ values, for the engine.
            - secretRef: { name: driftd-engine, optional: true }
          ports:
            - { name: http, containerPort: 8470 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            failureThreshold: 60
          # Does not depend on the database: an outage is waited out, not restarted.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 20
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
          # Four engines at once, at about 650 MB each with the AWS provider. Memory is reserved in full,
          # because an eviction or an out-of-memory kill does not wait for an apply.
          resources:
            requests: { cpu: 500m, memory: 4Gi, ephemeral-storage: 4Gi }
            limits: { cpu: "4", memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/driftd, readOnly: true }
            - { name: secrets, mountPath: /run/secrets/driftd, readOnly: true }
            - { name: data, mountPath: /var/lib/driftd }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap: { name: driftd }
        - name: secrets
          secret: { secretName: driftd, defaultMode: 0440 }
        # Clones and caches. A state that an engine could not store goes into the database too.
        - name: data
          emptyDir: {}
        # Plan files and providers' sockets.
        - name: tmp
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: driftd
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: driftd }
