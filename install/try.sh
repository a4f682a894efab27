#!/usr/bin/env bash
# Builds Stratum and runs one task, here. With no provider to be found, it serves a model for that run.
# Usage: try.sh "<task>" [options of `stratum run`]
#
# STRATUM_TRY_MODEL   a GGUF file, or <owner>/<repository>/<file> on huggingface.co
# STRATUM_TRY_YES=1   download it with no question
# STRATUM_BIN         a binary to use, in place of building one
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
cache=${STRATUM_HOME:-$HOME/.stratum}/try
# Trained to call tools, under the Apache licence, from its makers, and within 8 GB of memory.
wanted=${STRATUM_TRY_MODEL:-Qwen/Qwen3-4B-GGUF/Qwen3-4B-Q4_K_M.gguf}
# The model that the manual's figures are of.
measured=ggml-org/SmolLM3-3B-GGUF/SmolLM3-Q4_K_M.gguf

say() { printf '%s\n' "$*" >&2; }
fail() { say "error: $*"; exit 1; }
has() { command -v "$1" >/dev/null; }
part() { STRATUM_TEST_CACHE=$cache "$checkout/tests/parts/install.sh" "$1"; }
is_installed() { compgen -G "$cache/$1/.complete" >/dev/null; }

build() {
  has cargo || fail "building needs Rust 1.95 and a C compiler. Install them (rustup.rs), and run this again."
  # A first answer needs no embedding model, which is much of the build. Searches then go by words.
  cargo build --locked --profile try --no-default-features --manifest-path "$checkout/Cargo.toml" --target-dir "$1" >&2 ||
    fail "the build failed."
}

find_llama() {
  if ! has llama-server && has brew; then
    say "Installing llama.cpp with Homebrew."
    brew install llama.cpp >&2
  fi
  command -v llama-server && return
  local dir
  is_installed 'llama-native-*' || say "Compiling llama.cpp for this processor, once. That takes about ten minutes on two cores."
  dir=$(part llama-native) ||
    fail "llama.cpp could not be compiled. That needs Python 3 and a C++ compiler. Or put llama-server on your PATH, or start Ollama."
  echo "$dir/bin/llama-server"
}

# Usage: ask_to_download <what> <size>
ask_to_download() {
  [ "${STRATUM_TRY_YES:-}" != 1 ] || return 0
  if [ ! -t 2 ] || ! (: </dev/tty) 2>/dev/null; then
    fail "there is no terminal to ask about downloading $1 ($2). STRATUM_TRY_YES=1 allows it."
  fi
  local answer
  read -r -p "Download $1 ($2) into $cache? [y/N] " answer </dev/tty
  [[ $answer == [yYsS]* ]] || fail "nothing was downloaded. Start a model server, or set STRATUM_TRY_MODEL to a GGUF file."
}

# Usage: download <owner>/<repository>/<file>. Sets $model, or fails if the hub does not have it.
download() {
  [[ $1 =~ ^([[:alnum:]][^/]*/[^/]+)/(.+\.gguf)$ && $1 != *..* ]] ||
    fail "STRATUM_TRY_MODEL is neither a file nor <owner>/<repository>/<file>.gguf"
  local url=${HF_ENDPOINT:-https://huggingface.co}/${BASH_REMATCH[1]}/resolve/main/${BASH_REMATCH[2]} headers bytes checksum actual
  model=$cache/models/$1
  [ ! -f "$model" ] || return 0
  headers=$(curl --fail --silent --head --location --max-time 20 "$url" | tr -d '\r"') || return 1
  bytes=$(awk 'tolower($1) == "content-length:" { bytes = $2 } END { print bytes }' <<<"$headers")
  # The hub tags a large file with its SHA-256.
  checksum=$(awk 'tolower($1) ~ /etag:$/ && length($2) == 64 { print $2; exit }' <<<"$headers")
  ask_to_download "$1" "$((${bytes:-0} / 1000000)) MB"
  curl --fail --progress-bar --location --create-dirs --continue-at - --output "$model.part" "$url" || return 1
  if has sha256sum; then actual=$(sha256sum <"$model.part"); else actual=$(shasum -a 256 <"$model.part"); fi
  if [ -n "$checksum" ] && [ "${actual%% *}" != "$checksum" ]; then
    rm "$model.part"
    fail "the download does not match its checksum, and was thrown away. Run this again."
  fi
  mv "$model.part" "$model"
}

# Sets $model to SmolLM3-3B: a ready GGUF, or else one made from its makers' weights.
fall_back() {
  say "$wanted cannot be downloaded, so SmolLM3-3B takes its place."
  if ! is_installed SmolLM3-3B; then
    ! download "$measured" || return 0
    ask_to_download "the weights of HuggingFaceTB/SmolLM3-3B" "6200 MB, and 14 GB of disk while they are converted"
  fi
  model=$(part model-3b)/SmolLM3-3B-Q4_0.gguf ||
    fail "SmolLM3-3B could not be set up either. That needs Python 3, a C++ compiler and huggingface.co."
}

# Its key keeps other programs and web pages from using it.
serve() {
  export OPENAI_API_KEY OPENAI_BASE_URL OPENAI_MODEL=local
  OPENAI_API_KEY=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
  local port=$((20000 + RANDOM % 10000))
  while (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do port=$((port + 1)); done
  OPENAI_BASE_URL=http://127.0.0.1:$port/v1
  LLAMA_API_KEY=$OPENAI_API_KEY "$llama" --model "$model" --alias local --host 127.0.0.1 --port "$port" --jinja --parallel 1 "$@" \
    >"$cache/llama.log" 2>&1 </dev/null &
  server=$!
  trap 'kill "$server" 2>/dev/null; wait "$server" || true' EXIT
  say "Loading the model."
  until curl --fail --silent --noproxy '*' --output /dev/null "http://127.0.0.1:$port/health"; do
    kill -0 "$server" 2>/dev/null || { trap - EXIT; fail "llama-server has stopped. See $cache/llama.log"; }
    sleep 0.2
  done
}

if [ $# -eq 0 ] || [ "$1" = --help ]; then
  sed -n '2,7s/^# \{0,1\}//p' "$0" >&2
  exit 2
fi
target=${CARGO_TARGET_DIR:-$checkout/target}
stratum=${STRATUM_BIN:-$target/try/stratum}
[ -n "${STRATUM_BIN:-}" ] || build "$target"

if [[ $("$stratum" provider models 2>&1 </dev/null) != *"no provider is configured, and no"* ]]; then
  exec "$stratum" run "$@"
fi

say "No provider is configured or running, so a model is served for this run."
has curl || fail "that needs curl. Install it, or start a model server."
mkdir -p "$cache"
model=$wanted
[ -f "$model" ] || download "$wanted" || fall_back
llama=$(find_llama)
serve --ctx-size 16384 --chat-template-kwargs '{"enable_thinking": false}'
"$stratum" run "$@"
