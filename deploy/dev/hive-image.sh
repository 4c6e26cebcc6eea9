#!/usr/bin/env bash
# Usage: hive-image.sh IMAGE. Builds examples/hive on that image of the operator, gives it to the nodes, and prints its
# name. The recipe's first stage is replaced by what Maven has already fetched.
set -euo pipefail
# shellcheck source=deploy/dev/env.sh
. "$(dirname "$0")/env.sh"
example=$ROOT/examples/hive
name=localhost/tez-hive:$(cat - "$example"/{Containerfile,pom.xml,hive,log4j2.properties} <<<"$1" | cksum | cut -d' ' -f1)
exec 9<"$0"
flock 9
if [ ! -f "$STATE/image-${name##*/}" ]; then
  on_node n1 ctr -n k8s.io images export "$DEV/base.tar" "$1"
  base=$(images pull -q "oci-archive:$DEV/base.tar")
  images build -q --pull-never --isolation chroot -t "$name" --build-arg "OPERATOR_IMAGE=$base" \
    --build-context "jars=$example" "$example" >/dev/null
  import_image "$name"
  images rmi "$base" >/dev/null
  rm "$DEV/base.tar"
  touch "$STATE/image-${name##*/}"
fi
echo "$name"
