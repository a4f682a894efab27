#!/usr/bin/env bash
# Runs every test. Real servers are installed into a cache first, if they are missing.
# Usage: run.sh [--full]     --full adds the tasks on a 3B model, the soak tests, the benchmarks and release installs.
set -euo pipefail
cd "$(dirname "$0")/.."

case ${1:-} in
  "" | --full) ;;
  *) echo "usage: tests/run.sh [--full]" >&2; exit 2 ;;
esac

skipped=()

# Usage: real_tests <module of tests/cli/real> <part>...
real_tests() {
  local module=$1 part dir
  shift
  for part in "$@"; do
    if ! dir=$(tests/parts/install.sh "$part"); then
      skipped+=("real::$module, because $part could not be installed")
      return
    fi
    export "STRATUM_TEST_$(tr '[:lower:]-' '[:upper:]_' <<<"$part")=$dir"
  done
  cargo test --locked --workspace --test cli "real::$module::" -- --ignored
}

cargo test --locked --workspace
real_tests mcp mcp
real_tests packages mcp
real_tests conformance mcp conformance
real_tests acp mcp acp
real_tests page mcp chromium browser-tools openssh
real_tests desktop desktop
[ -z "${STRATUM_TEST_DESKTOP:-}" ] || cargo test --locked --manifest-path src/desktop/Cargo.toml
real_tests tmux tmux
real_tests ssh openssh
real_tests sudo openssh sudo mcp chromium browser-tools
real_tests embeddings embeddings
real_tests powershell powershell
real_tests lsp mcp lsp
real_tests tasks
real_tests tls
real_tests llama llama model
real_tests ollama ollama model

if [ "${1:-}" = --full ]; then
  real_tests debian_package desktop
  real_tests small_model llama-native model-3b
  tests/release.sh "$(tests/parts/install.sh peers)" "$STRATUM_TEST_LLAMA_NATIVE" "$STRATUM_TEST_MODEL_3B"
  STRATUM_TEST_ANSIBLE=$(tests/parts/install.sh ansible) cargo bench --locked --bench bench
fi

if [ ${#skipped[@]} -gt 0 ]; then
  printf 'SKIPPED: %s\n' "${skipped[@]}" >&2
  [ "${CI:-}" != true ]
fi
