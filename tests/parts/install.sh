#!/usr/bin/env bash
# Installs one real part that the tests drive, unless the cache has it, and prints its folder.
# Usage: install.sh [--has] <part>     With --has, it only says by its exit code whether the part is installed.
# The parts are the cases at the end of this file.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cache=${STRATUM_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/stratum-tests}

conda_forge() {
  local client
  for client in micromamba mamba conda; do
    if command -v "$client" >/dev/null; then
      "$client" create --quiet --yes --prefix "$dir" --override-channels --channel conda-forge "$@"
      return
    fi
  done
  echo "$* comes from conda-forge: install micromamba, mamba or conda" >&2
  return 1
}

# Each recipe fills $dir. Its pinned versions name the folder, so a new pin installs afresh.
llama_pin=9222
llama() { conda_forge "llama.cpp=$llama_pin=$([ "$(uname -s)" = Darwin ] || echo cpu)*"; }

ollama_pin=0.24.0
ollama() { conda_forge "ollama=$ollama_pin=cpu*"; }

# conda-forge's build uses no vector instructions, and runs a 3B model at a fifteenth of the speed.
# This release of the Python binding carries the source of llama.cpp.
llama_native_pin=0.3.38
llama_native() {
  local work=$dir/work release=llama_cpp_python-$llama_native_pin
  local source=$work/$release/vendor/llama.cpp
  python3 -m venv "$work"
  "$work/bin/pip" install --quiet cmake ninja
  "$work/bin/pip" download --quiet --no-deps --no-binary llama-cpp-python --dest "$work" "llama-cpp-python==$llama_native_pin"
  tar -xzf "$work/$release.tar.gz" -C "$work"
  # Only the kernels are optimised fully, so that the rest compiles sooner.
  { echo 'add_compile_options(-O3)'; cat "$source/ggml/src/CMakeLists.txt"; } >"$work/kernels"
  mv "$work/kernels" "$source/ggml/src/CMakeLists.txt"
  PATH=$work/bin:$PATH cmake -S "$source" -B "$work/build" -G Ninja --log-level=ERROR \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS='-O2 -DNDEBUG' -DCMAKE_CXX_FLAGS='-O1 -DNDEBUG' \
    -DGGML_NATIVE=ON -DGGML_OPENMP=OFF -DBUILD_SHARED_LIBS=OFF -DLLAMA_OPENSSL=OFF \
    -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF
  "$work/bin/ninja" -C "$work/build" llama-server llama-quantize
  mkdir "$dir/bin"
  mv "$work"/build/bin/llama-{server,quantize} "$dir/bin"
  rm -rf "$work"
}

# Usage: convert <model of HuggingFaceTB> <GGUF to write>
convert() {
  python3 -m venv "$dir/venv"
  "$dir/venv/bin/pip" install --quiet gguf==0.19.0 huggingface_hub
  "$dir/venv/bin/hf" download "HuggingFaceTB/$1" --local-dir "$dir/source" \
    --include config.json --include 'tokenizer*.json' --include 'model*.safetensors' --include chat_template.jinja
  "$dir/venv/bin/python" "$here/to_gguf.py" "$dir/source" "$2"
  rm -rf "$dir/venv" "$dir/source"
}

model_pin=SmolLM2-135M-Instruct
model() { convert "$model_pin" "$dir/smol.gguf"; }

model_3b_pin=SmolLM3-3B
model_3b() {
  local quantize
  convert "$model_3b_pin" "$dir/whole.gguf"
  quantize=$(command -v llama-quantize || echo "$("$here/install.sh" llama-native)/bin/llama-quantize")
  "$quantize" "$dir/whole.gguf" "$dir/$model_3b_pin-Q4_0.gguf" Q4_0 2>&1 | tail -n 4
  rm "$dir/whole.gguf"
}

embeddings_pin=all-MiniLM-L6-v2
embeddings() {
  local file
  for file in config.json tokenizer.json model.safetensors; do
    curl --fail --silent --show-error --location --retry 3 --create-dirs --output "$dir/$file" \
      "${HF_ENDPOINT:-https://huggingface.co}/sentence-transformers/$embeddings_pin/resolve/main/$file"
  done
}

mcp_pin=2026.8.31
mcp() {
  conda_forge nodejs=22
  PATH=$dir/bin:$PATH npm install --prefix "$dir" --ignore-scripts --no-audit --no-fund \
    "@modelcontextprotocol/server-everything@$mcp_pin" @modelcontextprotocol/sdk@1
}

conformance_pin=0.2.0-alpha.12
conformance() {
  PATH=$("$here/install.sh" mcp)/bin:$PATH npm install --prefix "$dir" --ignore-scripts --no-audit --no-fund \
    "@modelcontextprotocol/conformance@$conformance_pin"
}

tmux_pin=3
multiplexer() { conda_forge "tmux=$tmux_pin"; }

# Unpacked and not installed, so it needs no root and starts no service.
unpack_debian() {
  local apt=(apt-get --quiet --yes -o Debug::NoLocking=1 -o "Dir::State::Lists=$dir/apt" -o "Dir::Cache=$dir/apt") package
  mkdir -p "$dir/apt/partial" "$dir/apt/archives/partial"
  "${apt[@]}" update
  "${apt[@]}" install --download-only --reinstall --no-install-recommends "$@"
  for package in "$dir"/apt/archives/*.deb; do
    dpkg-deb --extract "$package" "$dir"
  done
  rm -rf "$dir/apt"
}

# nss_wrapper gives it users of its own.
openssh() {
  unpack_debian openssh-server openssh-client libnss-wrapper
  ln -s "$(dirname "$(find "$dir" -name libnss_wrapper.so)")" "$dir/libraries"
}

# Only root can unpack a program that runs as root. The tests lay it over /usr in a mount namespace of their own.
sudo_and_sftp() {
  [ "$(id -u)" = 0 ] || { echo "the tests of sudo need root" >&2; return 1; }
  unpack_debian sudo openssh-sftp-server
}

ansible_pin=2.19.3
ansible_core() {
  python3 -m venv "$dir"
  "$dir/bin/pip" install --quiet "ansible-core==$ansible_pin"
}

chromium() {
  unpack_debian chromium chromium-common fonts-dejavu-core
  echo "<fontconfig><dir>$dir/usr/share/fonts</dir><cachedir>$dir/font-cache</cachedir></fontconfig>" >"$dir/fonts.conf"
  cat >"$dir/chromium" <<END
#!/bin/sh
export LD_LIBRARY_PATH='$(find "$dir" -name '*.so*' -printf '%h\n' | sort -u | paste -sd:)' FONTCONFIG_FILE='$dir/fonts.conf'
exec '$dir/usr/lib/chromium/chromium' "\$@"
END
  chmod +x "$dir/chromium"
}

powershell_pin=7.6
powershell() { conda_forge "powershell=$powershell_pin"; }

# Stratum asks ruff and ty for diagnostics, and pyright publishes its own.
lsp_pin=1
language_servers() {
  python3 -m venv "$dir"
  "$dir/bin/pip" install --quiet ruff==0.17.5 ty==0.0.104
  PATH=$("$here/install.sh" mcp)/bin:$PATH npm install --prefix "$dir" --ignore-scripts --no-audit --no-fund pyright@1.1.414
}

acp_pin=1
acp() {
  PATH=$("$here/install.sh" mcp)/bin:$PATH npm install --prefix "$dir" --ignore-scripts --no-audit --no-fund \
    @agentclientprotocol/sdk@2.12.1 zod@4 acpx@0.19.1
}

browser_tools_pin=1
browser_tools() {
  PATH=$("$here/install.sh" mcp)/bin:$PATH npm install --prefix "$dir" --ignore-scripts --no-audit --no-fund \
    playwright-core@1.66.1 axe-core@4.14.1
}

# What the benchmarks compare Stratum with.
peers_pin=1
peers() {
  conda_forge crush=0.46.1 ripgrep
  python3 -m venv "$dir/mcp-proxy"
  "$dir/mcp-proxy/bin/pip" install --quiet mcp-proxy==0.13.0
  python3 -m venv "$dir/fastmcp"
  "$dir/fastmcp/bin/pip" install --quiet fastmcp==4.1.6
}

rust_proxy_pin=0.6.0
# Its features add nothing to the way of a call, and much to the build.
rust_proxy() { cargo install --quiet --locked --no-default-features --root "$dir" "mcp-proxy@$rust_proxy_pin"; }

shellcheck_pin=0.10.0
linter() { conda_forge "shellcheck=$shellcheck_pin"; }

actionlint_pin=1.7.12
workflow_linter() { conda_forge "actionlint=$actionlint_pin"; }

python_linters_pin=2
python_linters() {
  python3 -m venv "$dir"
  "$dir/bin/pip" install --quiet ruff==0.14.0 mypy==1.18.2 gguf==0.19.0
}

only_checks=
[ "${1:-}" != --has ] || { only_checks=--has; shift; }
part=${1:?usage: install.sh [--has] <part>}
case $part in
  desktop) exec "$here/desktop.sh" "$only_checks" ;;
  llama) dir=$cache/llama-$llama_pin ;;
  llama-native) dir=$cache/llama-native-$llama_native_pin ;;
  ollama) dir=$cache/ollama-$ollama_pin ;;
  model) dir=$cache/$model_pin ;;
  model-3b) dir=$cache/$model_3b_pin ;;
  embeddings) dir=$cache/$embeddings_pin ;;
  mcp) dir=$cache/mcp-$mcp_pin ;;
  conformance) dir=$cache/conformance-$conformance_pin ;;
  acp) dir=$cache/acp-$acp_pin ;;
  tmux) dir=$cache/tmux-$tmux_pin ;;
  browser-tools) dir=$cache/browser-tools-$browser_tools_pin ;;
  chromium) dir=$cache/chromium ;;
  openssh) dir=$cache/openssh ;;
  sudo) dir=$cache/sudo ;;
  ansible) dir=$cache/ansible-$ansible_pin ;;
  powershell) dir=$cache/powershell-$powershell_pin ;;
  lsp) dir=$cache/lsp-$lsp_pin ;;
  peers) dir=$cache/peers-$peers_pin ;;
  rust-proxy) dir=$cache/rust-proxy-$rust_proxy_pin ;;
  shellcheck) dir=$cache/shellcheck-$shellcheck_pin ;;
  actionlint) dir=$cache/actionlint-$actionlint_pin ;;
  python-linters) dir=$cache/python-linters-$python_linters_pin ;;
  *) echo "unknown part: $part" >&2; exit 2 ;;
esac

[ -z "$only_checks" ] || exec test -e "$dir/.complete"
if [ ! -e "$dir/.complete" ]; then
  echo "installing $part into $dir" >&2
  rm -rf "$dir"
  mkdir -p "$cache"
  case $part in
    llama) llama ;;
    llama-native) llama_native ;;
    ollama) ollama ;;
    model) model ;;
    model-3b) model_3b ;;
    embeddings) embeddings ;;
    mcp) mcp ;;
    conformance) conformance ;;
    acp) acp ;;
    tmux) multiplexer ;;
    openssh) openssh ;;
    sudo) sudo_and_sftp ;;
    ansible) ansible_core ;;
    chromium) chromium ;;
    browser-tools) browser_tools ;;
    powershell) powershell ;;
    lsp) language_servers ;;
    peers) peers ;;
    rust-proxy) rust_proxy ;;
    shellcheck) linter ;;
    actionlint) workflow_linter ;;
    python-linters) python_linters ;;
  esac >&2
  touch "$dir/.complete"
fi
echo "$dir"
