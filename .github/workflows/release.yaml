# A tag such as v0.2.0 publishes the image, the chart and the plugin.
# The repository needs the variable IMAGE, with the image's full name, and the secrets REGISTRY_USER and REGISTRY_PASSWORD.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  IMAGE: ${{ vars.IMAGE }}

jobs:
  build:
    strategy:
      matrix:
        include:
          # An older glibc lets the plugin run on more machines.
          - {arch: amd64, runner: ubuntu-22.04}
          - {arch: arm64, runner: ubuntu-22.04-arm}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the chart's version
        run: 'grep -qx "appVersion: ${GITHUB_REF_NAME#v}" charts/tez-operator/Chart.yaml'
      - run: rustup default 1.95
      - run: deploy/dist.sh plugin
      - uses: actions/upload-artifact@v4
        with:
          name: plugin-${{ matrix.arch }}
          path: target/dist/*.tar.gz
      - name: Build and push this architecture's image
        env:
          ARCH: ${{ matrix.arch }}
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          docker build -f deploy/Containerfile -t "$IMAGE:${GITHUB_REF_NAME#v}-$ARCH" .
          docker push "$IMAGE:${GITHUB_REF_NAME#v}-$ARCH"

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {path: target/dist, merge-multiple: true}
      - name: Give both images one name
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          tagged=$IMAGE:${GITHUB_REF_NAME#v}
          docker buildx imagetools create --tag "$tagged" "$tagged-amd64" "$tagged-arm64"
      - name: Publish the chart and the plugin
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sed -i "s|^  repository: .*|  repository: $IMAGE|" charts/tez-operator/values.yaml
          RELEASE_URL=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME deploy/dist.sh index
          gh release create "$GITHUB_REF_NAME" --notes-file CHANGELOG.md target/dist/*
