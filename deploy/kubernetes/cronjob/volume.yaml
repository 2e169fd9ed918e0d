# Findings, queued alerts, reports and checkouts, kept from run to run. SQLite needs a block volume, not NFS.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: driftd-data
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 10Gi }
