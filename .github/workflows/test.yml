# Builds Stratum on each system, and runs the tests that need no real server. `.ci/run` runs the others.
name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2022]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --component clippy
      - run: cargo +1.95 clippy --locked --workspace --all-targets -- -D warnings
      # tests/cli is empty off Linux, which leaves the unit tests and tests/portable.rs.
      - if: ${{ !cancelled() }}
        run: cargo +1.95 test --locked --workspace --no-fail-fast
