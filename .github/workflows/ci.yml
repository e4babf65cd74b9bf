name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, test-newer, test-drivers, test-renode, test-install, test-bundle]
    # The tests need Debian's clang 22, Chromium and QEMU. Some of them wait for orphans to be reaped.
    container:
      image: debian:12
      # Docker's own rules forbid the namespaces and mounts of the bundle's bare root.
      options: --init ${{ matrix.target == 'test-bundle' && '--privileged' || '' }}
    steps:
      - run: apt-get update -qq && apt-get install -y -qq bzip2 ca-certificates git make python3
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*'
      - if: contains(fromJSON('["test-newer", "test-drivers", "test-renode", "test-bundle"]'), matrix.target)
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: make ${{ matrix.target }}
