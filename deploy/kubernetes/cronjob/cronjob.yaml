apiVersion: batch/v1
kind: CronJob
metadata:
  name: driftd-scan
spec:
  # As often as the most frequent schedule in driftd.toml: each run scans only what is due.
  schedule: "*/15 * * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 600
  failedJobsHistoryLimit: 5
  jobTemplate:
    spec:
      # With --exit-zero only an error fails the job. A retry would find nothing due, and hide it.
      backoffLimit: 0
      activeDeadlineSeconds: 7200
      podFailurePolicy:
        rules:
          - action: Ignore
            onPodConditions:
              - { type: DisruptionTarget, status: "True" }
      template:
        metadata:
          labels: { app.kubernetes.io/name: driftd-scan }
        spec:
          restartPolicy: Never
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
              args: [scan, --due, --exit-zero]
              env:
                - { name: DRIFTD_CONFIG, value: /etc/driftd/driftd.toml }
                - { name: DRIFTD_DATA_DIR, value: /var/lib/driftd/data }
                - { name: DRIFTD_LOG_FORMAT, value: json }
                - { name: HOME, value: /var/lib/driftd }
                - { name: TMPDIR, value: /tmp }
              envFrom:
                # Cloud credentials and TF_VAR_ values, for the engine.
                - secretRef: { name: driftd-engine, optional: true }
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
            - name: data
              persistentVolumeClaim: { claimName: driftd-data }
            # Plan files and providers' sockets.
            - name: tmp
              emptyDir: {}
