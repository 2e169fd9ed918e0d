#!/usr/bin/env bash
# Runs an estate's shell script, and stops after each call that changes something. See accuracy_steps.py.
# usage: accuracy_steps.sh SCRIPT ARGUMENT...

made() {
  echo "$*" >&"$EDIT_MADE"
  read -r _ <&"$GO_ON"
}

call() {
  command "$@" || return
  case "$2 ${3-}" in
    "read "* | "policy read" | "package "*) ;;
    *) made "$@" ;;
  esac
}

helm() { call helm "$@"; }
kubectl() { call kubectl "$@"; }
vault() { call vault "$@"; }

# The edits have one statement on each line.
psql() {
  local statement
  while IFS= read -r statement; do
    command psql "$@" <<<"$statement" || return
    made "$statement"
  done
}

# shellcheck source=/dev/null
source "$1" "${@:2}"
