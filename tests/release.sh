#!/usr/bin/env bash
# Installs real builds into a scratch home, as a user would, and has each do a task outside the checkout.
# Usage: release.sh <folder of llama.cpp> <folder of the 3B model>
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
llama=$1 model=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "${CARGO_TARGET_DIR:=$checkout/target}"
CARGO_TARGET_DIR=$(cd "$CARGO_TARGET_DIR" && pwd)
export CARGO_TARGET_DIR STRATUM_HOME=$scratch/home
mkdir -p "$scratch/project" "$STRATUM_HOME/try"
ln -s "$model" "$STRATUM_HOME/try/"
cd "$scratch/project"
echo banana >notes.txt

works() {
  env -u OPENAI_BASE_URL PATH="$llama/bin:$PATH" STRATUM_BIN="$1" STRATUM_DISCOVER_URLS=none HF_ENDPOINT=file:///none \
    "$checkout/install/try.sh" "Which fruit does notes.txt name?" </dev/null | grep banana
}

"$checkout/install/install.sh" --bin-dir "$scratch/built" --yes
"$checkout/install/package.sh" "$scratch/release" "$scratch/built/stratum"
"$checkout/install/install.sh" --from "$scratch/release" --bin-dir "$scratch/released" --yes
works "$scratch/released/stratum"

# What this checks is that the commit is whole, so it need not be optimised, and must reuse no earlier build.
cargo install --locked --debug --target-dir "$scratch/target" --git "file://$checkout" --root "$scratch/from-git" stratum-cli
works "$scratch/from-git/bin/stratum"

cargo install --locked --path "$checkout" --root "$scratch/from-path"
works "$scratch/from-path/bin/stratum"
