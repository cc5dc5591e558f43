name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, python: "3.11" }
          - { os: macos-15, python: "3.14" }
          - { os: macos-15-intel, python: "3.13" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - name: Get micromamba, which installs Gitea
        if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
      - name: Allow user namespaces, which Ubuntu refuses to bubblewrap
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
      - name: Try the system's own parts
        if: ${{ !cancelled() }}
        # With no bot token it always finds a fault, so the report is for reading.
        run: .venv/bin/hydra-bot doctor --report | tee -a "$GITHUB_STEP_SUMMARY" || true
