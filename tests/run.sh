#!/usr/bin/env bash
# Runs every test. Real servers are installed into a cache first, if they are missing.
# Usage: run.sh [--full | --no-install]
#   --full         adds the tasks on a 3B model, the soak tests, the benchmarks and release installs
#   --no-install   installs nothing, and skips what needs a part that is missing
set -euo pipefail
cd "$(dirname "$0")/.."

mode=${1:-}
case $mode in
  "" | --full | --no-install) ;;
  *) sed -n '3,5s/^# //p' "$0" >&2; exit 2 ;;
esac

# A module of tests/cli, then what it needs: parts to install, and programs that must be on the PATH.
suites=(
  "install program:curl program:apt-get"
  "real::mcp mcp"
  "real::packages mcp program:python3"
  "real::conformance mcp conformance program:python3 program:unshare"
  "real::acp mcp acp"
  "real::page mcp chromium browser-tools openssh"
  "real::desktop desktop"
  "real::tmux tmux"
  "real::ssh openssh"
  "real::sudo openssh sudo mcp chromium browser-tools"
  "real::embeddings embeddings"
  "real::powershell powershell"
  "real::lsp mcp lsp"
  "real::tasks program:python3"
  "real::tls program:openssl"
  "real::llama llama model"
  "real::ollama ollama model"
)
[ "$mode" != --full ] || suites+=("real::debian_package desktop" "real::small_model llama-native model-3b")

skipped=()
unavailable=" "

announce() {
  local need missing=" " needs
  needs=$(printf '%s\n' "${suites[@]}" | cut -d' ' -f2-)
  [ "$mode" != --full ] || needs+=" peers rust-proxy ansible"
  for need in $needs; do
    [[ $need == program:* || $missing == *" $need "* ]] || tests/parts/install.sh --has "$need" || missing+="$need "
  done
  if [ "$missing" = " " ]; then
    echo "Every part is installed already."
  elif [ "$mode" = --no-install ]; then
    echo "These parts are missing, so their tests will be skipped:$missing"
    unavailable=$missing
  else
    echo "These parts will be installed into ${STRATUM_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/stratum-tests}:$missing"
    echo "They come from conda-forge, npm, PyPI, Debian and huggingface.co. A part that cannot be installed is skipped."
    [[ $missing != *" desktop "* ]] || echo "As root, \"desktop\" installs WebKitGTK and Xvfb in the system, with apt."
    echo "To install nothing, give --no-install."
  fi >&2
}

provide() {
  local dir
  if [[ $1 == program:* ]]; then
    command -v "${1#program:}" >/dev/null
  elif [[ $unavailable != *" $1 "* ]] && dir=$(tests/parts/install.sh "$1"); then
    export "STRATUM_TEST_$(tr '[:lower:]-' '[:upper:]_' <<<"$1")=$dir"
  else
    unavailable+="$1 "
    return 1
  fi
}

# Usage: run_suite <module> <need>...
run_suite() {
  local need
  for need in "${@:2}"; do
    provide "$need" || { skipped+=("$1, which needs ${need#program:}"); return; }
  done
  cargo test --locked --workspace --test cli "$1::" -- --ignored
}

if [ "$(uname -s)" != Linux ]; then
  echo "SKIPPED: tests/cli, which needs Linux" >&2
  exec cargo test --locked --workspace
fi

announce
cargo test --locked --workspace
for suite in "${suites[@]}"; do
  read -ra words <<<"$suite"
  run_suite "${words[@]}"
done
[ -z "${STRATUM_TEST_DESKTOP:-}" ] || cargo test --locked --manifest-path src/desktop/Cargo.toml

if [ "$mode" = --full ]; then
  tests/release.sh "$STRATUM_TEST_LLAMA_NATIVE" "$STRATUM_TEST_MODEL_3B"
  STRATUM_TEST_ANSIBLE=$(tests/parts/install.sh ansible) cargo bench --locked --bench bench
  python3 -B tests/bench/peers/run.py "${CARGO_TARGET_DIR:-target}/release/stratum" \
    "$(tests/parts/install.sh peers)" "$(tests/parts/install.sh rust-proxy)"
fi

if [ ${#skipped[@]} -gt 0 ]; then
  printf 'SKIPPED: %s\n' "${skipped[@]}" >&2
  [ "${CI:-}" != true ]
fi
