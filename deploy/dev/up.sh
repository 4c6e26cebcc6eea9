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

# The Containerfile's two build stages are replaced by what Cargo and Maven have already built.
stages=$DEV/stages
rm -rf "$stages"
mkdir -p "$stages"/{binary/out,jars/out/{lib,client}}
for binary in tez-operator kubectl-tez; do
  strip -o "$stages/binary/out/$binary" "${CARGO_TARGET_DIR:-$ROOT/target}/${DEV_PROFILE:-debug}/$binary"
done
cp -p "$ROOT"/runtime/target/lib/*.jar "$stages/jars/out/lib/"
cp -p "$ROOT"/runtime/client/target/*.jar "$stages/jars/out/client/"
tag=dev-$(cat "$stages"/binary/out/* "$stages"/jars/out/*/* "$ROOT"/deploy/{Containerfile,*.sh} | cksum | cut -d' ' -f1)
if [ ! -f "$STATE/image-$tag" ]; then
  images build -q --pull-never --isolation chroot -f "$ROOT/deploy/Containerfile" -t "$IMAGE:$tag" \
    --build-arg JRE_IMAGE=localhost/jre:dev --build-context "binary=$stages/binary" --build-context "jars=$stages/jars" \
    "$ROOT" >/dev/null
  import_image "$IMAGE:$tag"
  touch "$STATE/image-$tag"
fi

mkdir -p "$DATA"
chmod 777 "$DATA"
sed "s|DATA_FOLDER|$DATA|" "$HERE/objects.yaml" | "$HERE/kubectl" apply --server-side -f - >/dev/null
"$HERE/run" helm upgrade --install tez-operator "$ROOT/charts/tez-operator" --namespace tez-operator --take-ownership \
  --reset-values --set "image.repository=$IMAGE,image.tag=$tag" --history-max 3 >/dev/null
"$HERE/kubectl" -n tez-operator rollout status deployment/tez-operator --timeout=180s >/dev/null
"$HERE/kubectl" wait --for=jsonpath='{.status.phase}'=Bound pvc/data >/dev/null
echo "The dev cluster is up. Use deploy/dev/kubectl; the claim \"data\" is $DATA."
