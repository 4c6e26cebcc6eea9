# `make test` runs only a share of the slow tests, and never the soak.
name: slow
on:
  schedule:
    - cron: 0 3 * * 0
  workflow_dispatch:
permissions:
  contents: read

jobs:
  run:
    strategy:
      fail-fast: false
      matrix:
        target: [test-full, soak]
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade tests build earlier releases.
          fetch-depth: 0
      - uses: actions/setup-java@v4
        with: {distribution: temurin, java-version: 17}
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup default 1.95 && rustup component add clippy rustfmt
      - run: sudo --preserve-env env "PATH=$PATH" make ${{ matrix.target }}
