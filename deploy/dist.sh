#!/usr/bin/env bash
# Usage: dist.sh plugin|index. Makes the files of a release in target/dist.
#   plugin  builds the archive of `kubectl tez` for this machine's platform.
#   index   adds the chart, the checksums, and a krew manifest for all archives that are there.
# The manifest's links begin with RELEASE_URL. DEV_PROFILE=debug packs the debug build.
set -euo pipefail
cd "$(dirname "$0")/.."
version=$(sed -n 's/^appVersion: //p' charts/tez-operator/Chart.yaml)
out=target/dist
mkdir -p $out

plugin() {
  local profile=${DEV_PROFILE:-release} os arch
  os=$(uname -s | tr '[:upper:]' '[:lower:]')
  arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  cargo build --locked --profile "${profile/debug/dev}" --bin kubectl-tez
  tar -czf "$out/kubectl-tez_${version}_${os}_$arch.tar.gz" LICENSE -C "target/$profile" kubectl-tez
}

index() {
  local archive os arch
  helm package charts/tez-operator --destination $out >/dev/null
  cd $out
  shasum -a 256 ./*.tar.gz ./*.tgz >checksums.txt
  cat >tez.yaml <<END
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: tez
spec:
  version: v$version
  shortDescription: Run and inspect Apache Tez DAGs
  description: Runs, follows and explains the DAGs and sessions of tez-operator.
  platforms:
END
  for archive in *.tar.gz; do
    IFS=_ read -r _ _ os arch <<<"${archive%.tar.gz}"
    cat >>tez.yaml <<END
    - selector:
        matchLabels: {os: $os, arch: $arch}
      uri: ${RELEASE_URL:-.}/$archive
      sha256: "$(shasum -a 256 "$archive" | cut -d' ' -f1)"
      bin: kubectl-tez
END
  done
}

case ${1:-} in
  plugin) plugin ;;
  index) index ;;
  *) echo "usage: $0 plugin|index" >&2; exit 2 ;;
esac
