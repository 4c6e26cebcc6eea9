#!/usr/bin/env bash
# Prints operator.yaml.
set -euo pipefail
cd "$(dirname "$0")/../../charts/tez-operator"
shown=()
for template in rbac operator gateway admission user-roles history history-access; do shown+=(--show-only "templates/$template.yaml"); done
echo "# Generated from the chart by \`make generate\`."
echo "{apiVersion: v1, kind: Namespace, metadata: {name: tez-operator}}"
helm template tez-operator . --namespace tez-operator "${shown[@]}"
