name: Gate

on:
  push:
    branches: [main]
  pull_request:
  merge_group:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  simulator:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: mamba-org/setup-micromamba@v2 # .ci/run gets actionlint and PyTorch with it
      - run: .ci/run --all

  sanitizers:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      matrix:
        preset: [asan, tsan]
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: ./run setup
      - run: CTEST_PARALLEL_LEVEL=$(nproc) cmake --workflow --preset ${{ matrix.preset }}

  gpu:
    needs: [simulator, sanitizers]
    # Code from a fork comes to our own machines only through the merge queue, once it is approved.
    if: github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, gpu, "${{ matrix.arch }}"]
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        arch: [sm75, sm80, sm89, sm90]
        shard: [1, 2]
    env:
      SHARD: ${{ matrix.shard }},,2
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: cmake --preset gpu
      - run: cmake --build --preset gpu
      - run: ctest --preset gpu --parallel "$(nproc)" -I "$SHARD"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: junit-${{ matrix.arch }}-${{ matrix.shard }}
          path: build-gpu/junit.xml

  # The one check to require. A skipped matrix never reports its own checks, and GitHub counts a skipped job as passed.
  gate:
    needs: [simulator, sanitizers, gpu]
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    env:
      RESULTS: ${{ needs.simulator.result }} ${{ needs.sanitizers.result }} ${{ needs.gpu.result }}
      FROM_FORK: ${{ github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name != github.repository }}
    steps:
      - run: test "$RESULTS" = "success success success" || test "$RESULTS $FROM_FORK" = "success success skipped true"
