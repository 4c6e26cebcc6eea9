# `make test` installs what it needs beyond Rust, a JDK and Maven. docs/development.md describes each target.
MVN := mvn --batch-mode --quiet -Dstyle.color=never
OPERATOR := cargo run --quiet --bin tez-operator --
TOOLS := . deploy/dev/env.sh &&
SHELL := bash

.PHONY: test test-full test-always compat soak bench lint unit build dist generate dev-up dev-down
.NOTPARALLEL:

test: test-always
	deploy/dev/slow-tests.sh

test-full: test-always
	deploy/dev/slow-tests.sh all

test-always: lint unit
	deploy/check-context.sh
	cargo test --locked --test differential --test local --test oracles
	cargo test --locked --test validate -- --ignored
	deploy/dev/test.sh

compat: build
	deploy/dev/test.sh --include-ignored --nocapture stock:: hive:: mapreduce:: like_hadoop:: steps:: schedules:: oozie::

soak: build
	deploy/dev/test.sh --ignored --nocapture soak

bench: build
	benches/run.sh

lint:
	deploy/dev/install-tools.sh lint
	cargo fmt --all --check
	cargo clippy --locked --all-targets --test cluster --test differential --test local --test oracles -- -D warnings
	cargo clippy --locked --all-targets -p tez-operator-shuffle -- -D warnings
	rm -rf runtime/target runtime/client/target
	$(MVN) -f runtime -Plint -DskipTests verify
	$(MVN) -f runtime/client -Plint test-compile
	$(TOOLS) shellcheck -x .ci/run deploy/*.sh deploy/*/*.sh benches/*.sh benches/*/*.sh deploy/dev/kubectl deploy/dev/run deploy/dev/client examples/hive/hive
	$(TOOLS) actionlint .github/workflows/*.yaml
	$(TOOLS) helm lint --strict charts/tez-operator && helm lint --strict --quiet charts/tez-operator --set monitoring.enabled=true
	$(OPERATOR) crds target/crds
	diff -r target/crds crds && diff -r -x '*.yml' crds charts/tez-operator/definitions || { echo "run 'make generate'"; exit 1; }
	$(TOOLS) deploy/kustomize/generate.sh | diff - deploy/kustomize/operator.yaml || { echo "run 'make generate'"; exit 1; }
	$(OPERATOR) reference | diff - docs/reference.md || { echo "run 'make generate'"; exit 1; }
	$(OPERATOR) reasons | diff - docs/reasons.md || { echo "run 'make generate'"; exit 1; }

unit: build
	cargo test --locked
	cargo test --locked -p tez-operator-shuffle --lib
	$(MVN) -f runtime test
	$(MVN) -f runtime/client test

build:
	cargo build --locked
	$(MVN) -f runtime -DskipTests package
	$(MVN) -f runtime/client -DskipTests package
	$(MVN) -f examples/java package

dist:
	deploy/dev/install-tools.sh lint
	rm -rf target/dist
	deploy/dist.sh plugin
	$(TOOLS) deploy/dist.sh index

generate:
	$(OPERATOR) crds crds
	$(OPERATOR) crds charts/tez-operator/definitions
	$(OPERATOR) reference >docs/reference.md
	$(OPERATOR) reasons >docs/reasons.md
	deploy/dev/install-tools.sh lint
	$(TOOLS) deploy/kustomize/generate.sh >deploy/kustomize/operator.yaml

dev-up: build
	deploy/dev/up.sh

dev-down:
	deploy/dev/down.sh
