#!/usr/bin/env bash
# What happens to the Kubernetes estate outside the engine.
# usage: act.sh prepare|use|edit
set -euo pipefail

shop() { kubectl --namespace shop "$@"; }
merge() { shop patch "$1" --type merge --patch "$2"; }
# usage: change OBJECT add|replace|remove PATH [JSON]
change() { shop patch "$1" --type json --patch "[{\"op\": \"$2\", \"path\": \"$3\", \"value\": ${4:-null}}]"; }

use() {
  # No metrics reach the autoscalers, so this scales as they would.
  shop scale deployment/api --replicas 5
  kubectl scale deployment/proxy --replicas 3
  shop rollout restart deployment/web statefulset/cache daemonset/logs
  shop set image deployment/shipped main=shop/shipped:2
  merge secret/synced '{"stringData": {"token": "from-the-secret-store"}}'
  shop create job digest-now --from cronjob/digest
  shop create token ci
  shop patch ingress/web --subresource status --type merge \
    --patch '{"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.20"}]}}}'

  # An add-on brings a role for aggregation, a provisioner makes a volume, and a team claims the spare one.
  kubectl create clusterrole add-on --verb list --resource pods
  kubectl label clusterrole add-on aggregate-to-monitoring=true
  kubectl create --filename - <<YAML
apiVersion: v1
kind: PersistentVolume
metadata: {name: provisioned-1}
spec:
  storageClassName: provisioned
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: /srv/provisioned-1}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: scratch, namespace: shop}
spec:
  storageClassName: manual
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 5Gi}}
YAML
  shop wait pvc/uploads pvc/scratch --for 'jsonpath={.status.phase}=Bound' --timeout 120s
  kubectl wait clusterrole/monitoring --for 'jsonpath={.rules[0].verbs[0]}=list' --timeout 120s
}

edit() {
  local container=/spec/template/spec/containers/0
  shop scale deployment/cart --replicas 6
  shop label deployment/mailer owner=growth --overwrite
  shop set env deployment/reports LOG_LEVEL=debug
  shop set image deployment/search main=shop/search:hotfix
  change deployment/thumbs replace $container/securityContext/readOnlyRootFilesystem true
  change deployment/worker replace $container/securityContext/privileged true
  shop scale statefulset/queue --replicas 1
  merge daemonset/exporter '{"spec": {"template": {"spec": {"hostNetwork": true, "hostPID": true}}}}'
  merge cronjob/sitemap '{"spec": {"schedule": "0 5 * * *"}}'
  merge hpa/web '{"spec": {"maxReplicas": 40}}'
  shop delete poddisruptionbudget/cart configmap/retired networkpolicy/search

  merge service/cart '{"spec": {"type": "NodePort"}}'
  change service/search replace /spec/ports/0/targetPort 8081
  shop label service/web ticket=OPS-12
  change ingress/api remove /spec/tls
  change networkpolicy/api remove /spec/ingress/0/ports/1
  change networkpolicy/cart add /spec/ingress/0/from/- '{"ipBlock": {"cidr": "0.0.0.0/0"}}'

  shop label configmap/banner owner=marketing --overwrite
  merge configmap/features '{"data": {"new_search": "on"}}'
  merge configmap/shared '{"data": {"region": "eu"}}'
  merge secret/database '{"stringData": {"password": "second-database-password"}}'
  kubectl patch configmap/theme --type merge --patch '{"data": {"value": "dark"}}'
  kubectl delete configmap/locale

  kubectl label namespace jobs default pod-security.kubernetes.io/enforce=privileged --overwrite
  kubectl label namespace monitor owner=observability --overwrite
  kubectl --namespace jobs patch resourcequota/quota --type merge --patch '{"spec": {"hard": {"pods": "500"}}}'
  kubectl --namespace jobs patch limitrange/defaults --type json \
    --patch '[{"op": "replace", "path": "/spec/limits/0/defaultRequest/cpu", "value": "50m"}]'
  merge priorityclass/urgent '{"description": "For the checkout and the cart"}'
  kubectl label storageclass manual owner=storage --overwrite

  shop label serviceaccount/batch owner=data --overwrite
  merge serviceaccount/web '{"automountServiceAccountToken": true}'
  change role/deployer replace /rules/0/verbs '["get", "patch"]'
  change role/viewer add /rules/0/resources/- '"secrets"'
  change rolebinding/deployer remove /subjects/1
  shop delete rolebinding/viewer
  change clusterrole/auditor add /rules/- '{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}'
  change clusterrolebinding/admins add /subjects/- '{"kind": "Group", "name": "system:authenticated"}'
}

prepare() { :; }

"$1"
