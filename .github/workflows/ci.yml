name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  ci:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    container:
      image: debian:12
      # Docker's default seccomp profile denies io_uring, and gdb needs ptrace.
      options: --security-opt seccomp=unconfined --cap-add SYS_PTRACE --init
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends binutils ca-certificates git
      - uses: actions/checkout@v6
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
          generate-run-shell: false
      - name: Install GCC 16 and CMake 4.4
        run: |
          tools/install-toolchain.sh "$RUNNER_TEMP/toolchain"
          echo "$RUNNER_TEMP/toolchain/bin" >>"$GITHUB_PATH"
      - run: git config --global --add safe.directory "$PWD" && .ci/run
