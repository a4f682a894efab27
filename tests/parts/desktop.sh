#!/usr/bin/env bash
# Installs what the window needs to be built and driven, builds it, and prints the folder of its binary.
# WebKit starts helpers from fixed paths, so unlike the other parts it has to be installed in the system.
set -euo pipefail
cd "$(dirname "$0")/../../src/desktop"

packages=(libwebkit2gtk-4.1-dev libdbus-1-dev pkg-config dpkg-dev xvfb xdotool xclip openbox dbus-daemon dbus-bin desktop-file-utils fonts-dejavu-core)
is_installed() { dpkg --status "${packages[@]}" >/dev/null 2>&1; }
[ "${1:-}" != --has ] || { is_installed; exit; }
if ! is_installed; then
  if [ "$(id -u)" != 0 ]; then
    echo "The window's tests need: sudo apt-get install ${packages[*]}" >&2
    exit 1
  fi
  apt-get --quiet update >&2
  DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes --no-install-recommends install "${packages[@]}" >&2
fi

target=$(cd ../.. && realpath --canonicalize-missing "${CARGO_TARGET_DIR:-target}")
cargo build --locked --target-dir "$target" >&2
echo "$target/debug"
