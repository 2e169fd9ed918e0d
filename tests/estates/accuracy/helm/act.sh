#!/usr/bin/env bash
# What happens to the Helm estate outside the engine. Run in its root module.
# usage: act.sh prepare|use|edit
set -euo pipefail

upgrade() { helm upgrade "$1" ./chart --reuse-values --set "$2"; }

use() {
  kubectl scale deployment/api --replicas 4
  kubectl rollout restart deployment/web
  kubectl delete pods --selector app=status
  upgrade shipped image.tag=2
}

edit() {
  helm package ./chart --version 1.1.0 --destination "$HOME"
  helm upgrade blog "$HOME/service-1.1.0.tgz"
  helm rollback docs 1
  helm uninstall forum
  upgrade gateway service.type=NodePort
  upgrade mailer password=second-smtp-password
  upgrade reports logLevel=debug
  upgrade search replicas=8
  kubectl set image deployment/wiki main=shop/wiki:hotfix
}

prepare() { :; }

"$1"
