#!/usr/bin/env bash
# Makes the server's token, and the certificate that the scheduler, its workers and dcolbm share.
# Arguments go to kubectl, such as --namespace NAME.
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
openssl rand -hex 24 > "$folder/token"
openssl req -x509 -newkey rsa:3072 -nodes -days 3650 -subj /CN=dcolbm \
    -keyout "$folder/tls.key" -out "$folder/tls.crt" 2> /dev/null
kubectl create secret generic dcolbm --from-file="$folder/token" "$@"
kubectl create secret generic dcolbm-tls --from-file="$folder/tls.key" --from-file="$folder/tls.crt" "$@"
