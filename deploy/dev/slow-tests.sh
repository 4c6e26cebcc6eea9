#!/usr/bin/env bash
# Usage: slow-tests.sh [all|SHARE]. The slow tests are dealt out into shares, numbered from 0. With no argument, the
# number of commits chooses one, so that each test runs once in so many commits.
set -euo pipefail
cd "$(dirname "$0")/../.."
SHARES=8
share=${1:-$(($(git rev-list --count HEAD) % SHARES))}

ignored() { cargo test --locked --quiet --test "$1" -- --list --ignored | sed -n "s/^\(.*\): test$/$1 \1/p"; }
# Each line has a suite and a test. The soak takes too long for a share, and has a target of its own.
all=$({ for suite in simulation local cluster; do ignored $suite; done; printf 'families %s\n' 6 6,4 4,6; } | grep -v ' soak::')
chosen=$(awk -v share="$share" -v shares=$SHARES 'share == "all" || NR % shares == share' <<<"$all")
printf 'Slow tests, share %s of %s:\n%s\n' "$share" $SHARES "$chosen"
choose() { mapfile -t names < <(sed -n "s/^$1 //p" <<<"$chosen"); [ ${#names[@]} != 0 ]; }

if choose simulation; then cargo test --locked --test simulation -- --ignored --exact "${names[@]}"; fi
if choose local; then
  for profile in spark sqoop; do
    [[ "${names[*]}" != *$profile* ]] || mvn --batch-mode --quiet -Dstyle.color=never -f tests/share-libs -P $profile package
  done
  cargo test --locked --test local -- --ignored --exact "${names[@]}"
fi
if choose cluster; then deploy/dev/test.sh --ignored --exact "${names[@]}"; fi
if choose families; then
  for families in "${names[@]}"; do TEZ_DEV_FAMILIES=${families/,/ } deploy/dev/test.sh families::; done
fi
