#!/usr/bin/env bash
# Starts the dev cluster if need be, and installs this checkout's debug build on it. Safe to repeat.
set -euo pipefail
# shellcheck source=deploy/dev/env.sh
. "$(dirname "$0")/env.sh"
why=$(obstacle)
[ -z "$why" ] || { echo "this machine cannot run the dev cluster: $why" >&2; exit 1; }
"$HERE/install-tools.sh" cluster
"$HERE/base-images.sh"
"$HERE/cluster.sh"

binaries=${CARGO_TARGET_DIR:-$ROOT/target}/${DEV_PROFILE:-debug}
tag=dev-$(cat "$binaries"/{tez-operator,kubectl-tez} "$ROOT"/runtime/{target/lib,client/target}/*.jar \
  "$ROOT"/deploy/{Containerfile,*.sh} | cksum | cut -d' ' -f1)
load_image "$ROOT" "$binaries" "$tag"

mkdir -p "$DATA" "$STATE/history"
chmod 777 "$DATA" "$STATE/history"
sed "s|DATA_FOLDER|$DATA|; s|HISTORY_FOLDER|$STATE/history|" "$HERE/objects.yaml" | "$HERE/kubectl" apply --server-side -f - >/dev/null
"$HERE/run" helm upgrade --install tez-operator "$ROOT/charts/tez-operator" --namespace tez-operator --take-ownership \
  --reset-values --values "$HERE/values.yaml" --set "image.repository=$IMAGE,image.tag=$tag" --history-max 3 >/dev/null
"$HERE/kubectl" -n tez-operator rollout status deployment/tez-operator --timeout=180s >/dev/null
"$HERE/kubectl" wait --for=jsonpath='{.status.phase}'=Bound pvc/data >/dev/null
echo "The dev cluster is up. Use deploy/dev/kubectl; the claim \"data\" is $DATA."
