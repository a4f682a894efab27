#!/bin/sh
# Installs Stratum for this user, or upgrades it. docs/installing.md describes a release's layout.
set -eu

usage() {
  cat <<'END'
Usage: install.sh [options]

  --from <url or folder>   Install from a release. Without it, build this checkout
  --channel <name>         stable (the default) or beta
  --version <version>      That version of the CLI
  --bin-dir <folder>       Where it goes; ~/.local/bin by default
  --desktop                Install the release's Stratum Desktop too, if it has one
  --desktop-version <v>    That version of it
  --no-cli                 Leave the CLI out
  --base-url <url>         Save this model server in the global config, as the default
  --provider <alias>       Its alias; "default" by default
  --api-key-env <VAR>      The variable that holds its key
  --api-key <key>          The key itself, which is stored in the clear
  --model <id>             Its model
  --config <path or url>   Install this .stratumrc.json, and keep a backup of the old one
  --no-config              Ask nothing about the config, and leave it alone
  --yes                    Ask nothing at all
  --dry-run                Say what would be done

Each but --dry-run has a variable: STRATUM_INSTALL_BASE_URL, STRATUM_INSTALL_YES=1 and so on.
END
}

say() { printf '%s\n' "$*" >&2; }
fail() { say "error: $*"; exit 1; }
misuse() { say "error: $*. See install.sh --help."; exit 2; }
is_on() { case $1 in "" | 0 | false) return 1 ;; esac; }
has() { command -v "$1" >/dev/null 2>&1; }
can_ask() { ! is_on "$yes" && [ -t 2 ] && (: </dev/tty) 2>/dev/null; }

read_options() {
  from=${STRATUM_INSTALL_FROM:-} channel=${STRATUM_INSTALL_CHANNEL:-stable} version=${STRATUM_INSTALL_VERSION:-}
  bin_dir=${STRATUM_INSTALL_BIN_DIR:-$HOME/.local/bin} no_cli=${STRATUM_INSTALL_NO_CLI:-}
  desktop=${STRATUM_INSTALL_DESKTOP:-} desktop_version=${STRATUM_INSTALL_DESKTOP_VERSION:-}
  base_url=${STRATUM_INSTALL_BASE_URL:-} provider=${STRATUM_INSTALL_PROVIDER:-} model=${STRATUM_INSTALL_MODEL:-}
  api_key_env=${STRATUM_INSTALL_API_KEY_ENV:-} api_key=${STRATUM_INSTALL_API_KEY:-}
  config=${STRATUM_INSTALL_CONFIG:-} no_config=${STRATUM_INSTALL_NO_CONFIG:-} yes=${STRATUM_INSTALL_YES:-} dry_run=
  while [ $# -gt 0 ]; do
    option=$1
    shift
    case $option in
      --desktop) desktop=1 ;;
      --no-cli) no_cli=1 ;;
      --no-config) no_config=1 ;;
      --yes | -y) yes=1 ;;
      --dry-run) dry_run=1 ;;
      --help | -h) usage; exit 0 ;;
      --*=*) set_option "${option%%=*}" "${option#*=}" ;;
      *) set_option "$option" "${1:-}"; shift ;;
    esac
  done
}

set_option() {
  case $1 in
    --from) from=$2 ;;
    --channel) channel=$2 ;;
    --version) version=$2 ;;
    --bin-dir) bin_dir=$2 ;;
    --desktop-version) desktop_version=$2 ;;
    --base-url) base_url=$2 ;;
    --provider) provider=$2 ;;
    --api-key-env) api_key_env=$2 ;;
    --api-key) api_key=$2 ;;
    --model) model=$2 ;;
    --config) config=$2 ;;
    *) misuse "there is no option $1" ;;
  esac
  case $2 in "" | --*) misuse "$1 needs a value" ;; esac
}

check_options() {
  case $channel in stable | beta) ;; *) misuse "the channel is stable or beta" ;; esac
  [ -z "$desktop_version" ] || desktop=1
  [ -n "$base_url" ] || [ -z "$provider$model$api_key$api_key_env" ] || misuse "a provider needs --base-url"
  [ -z "$api_key" ] || [ -z "$api_key_env" ] || misuse "give --api-key or --api-key-env, and not both"
  ! is_on "$no_config" || [ -z "$base_url$config" ] || misuse "--no-config goes with neither --base-url nor --config"
  [ -n "$from" ] || [ "$version$channel" = stable ] || misuse "a version or a channel needs --from"
  [ -z "$api_key_env" ] || printenv -- "$api_key_env" >/dev/null || fail "--api-key-env names a variable that is not set. Export it first."
  case $bin_dir in /*) ;; \~/*) bin_dir=$HOME/${bin_dir#??} ;; *) bin_dir=$PWD/$bin_dir ;; esac
}

# Usage: fetch <url or path> <file>
fetch() {
  case $1 in
    http://* | https://* | file://*)
      if has curl; then curl --fail --silent --show-error --location --output "$2" "$1"; else wget -q -O "$2" "$1"; fi ;;
    *) cat -- "$1" >"$2" ;;
  esac
}

# Usage: version_of <product> <wanted version>
version_of() {
  found=${2#v}
  if [ -z "$found" ]; then
    fetch "$from/$1/$channel" "$work/version" || return 1
    found=$(tr -d '[:space:]' <"$work/version")
  fi
  case $found in "" | .* | *[!0-9A-Za-z.+-]*) return 1 ;; esac
  echo "$found"
}

# Usage: download <folder of the release> <name>. The file is then in $work, and is the published one.
download() {
  fetch "$from/$1/SHA256SUMS" "$work/sums" || fail "$from has no $1/SHA256SUMS. Check --from and the version."
  wanted=$(tr -d '\r*' <"$work/sums" | awk -v name="$2" '$2 == name { print tolower($1) }')
  [ -n "$wanted" ] || fail "the release has no $2, so nothing was changed."
  fetch "$from/$1/$2" "$work/$2" || fail "cannot get $from/$1/$2"
  if has sha256sum; then actual=$(sha256sum <"$work/$2"); else actual=$(shasum -a 256 <"$work/$2"); fi
  [ "${actual%% *}" = "$wanted" ] || fail "$2 does not match its SHA-256 checksum, so nothing was changed."
}

find_cli() {
  if [ -n "$from" ]; then
    version=$(version_of cli "$version") || fail "$from names no such version, or has no $channel channel. Check --from."
    fetch "$from/cli/$version/SHA256SUMS" "$work/sums" || fail "$from has no cli/$version/SHA256SUMS. Check the version."
    archive=stratum-$version-$platform.tar.gz
    say "Stratum $version: $from/cli/$version/$archive -> $bin_dir/stratum"
  else
    checkout=$(cd "$(dirname "$0")/.." && pwd)
    grep -qs '^name = "stratum-cli"' "$checkout/Cargo.toml" || fail "this is no checkout of Stratum. Name a release with --from."
    has cargo || fail "building needs Rust 1.95 and a C compiler. Install them (rustup.rs), or name a release with --from."
    say "Stratum: build $checkout -> $bin_dir/stratum"
  fi
}

get_cli() {
  if [ -n "$from" ]; then
    download "cli/$version" "$archive"
    tar -xzf "$work/$archive" -C "$work" stratum || fail "$archive cannot be unpacked"
  else
    cargo install --locked --path "$checkout" --root "$work/built" --no-track || fail "the build failed, so nothing was changed."
    mv "$work/built/bin/stratum" "$work/stratum"
  fi
}

# Usage: place <file> <name> [<argument that proves that it runs>]. One rename replaces the old file.
place() {
  mkdir -p "$bin_dir" || fail "cannot make $bin_dir. Choose another with --bin-dir."
  staged=$bin_dir/.$2.$$
  { cp "$1" "$staged" && chmod 755 "$staged"; } || fail "cannot write in $bin_dir. Choose another with --bin-dir."
  [ $# -lt 3 ] || "$staged" "$3" >/dev/null || fail "the new binary does not run on this machine, so nothing was changed."
  mv -f "$staged" "$bin_dir/$2"
}

find_desktop() {
  { [ -n "$from" ] && desktop_version=$(version_of desktop "$desktop_version" 2>/dev/null); } ||
    fail "this release has no Stratum Desktop package, so nothing was changed. Run again without --desktop."
  case $platform in linux-*) ;; *) fail "there is no Stratum Desktop for $platform, so nothing was changed. Use: stratum web" ;; esac
  fetch "$from/desktop/$desktop_version/SHA256SUMS" "$work/sums" || fail "this release has no Stratum Desktop $desktop_version, so nothing was changed."
  package=stratum-desktop-$desktop_version-$platform
  if is_listed .deb && has apt-get && can_be_root; then
    package=$package.deb
  elif is_listed .tar.gz; then
    package=$package.tar.gz
  else
    package=$package.AppImage
  fi
  say "Stratum Desktop $desktop_version: $package"
}

is_listed() { grep -qF "$package$1" "$work/sums"; }
can_be_root() { [ "$(id -u)" = 0 ] || { has sudo && { can_ask || sudo -n true 2>/dev/null; }; }; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

install_desktop() {
  case $package in
    *.deb)
      as_root apt-get install --yes --reinstall --allow-downgrades "$work/$package" </dev/null ||
        fail "apt-get could not install $package." ;;
    *.tar.gz) unpack_desktop ;;
    *) place "$work/$package" stratum-desktop ;;
  esac
  say "Installed Stratum Desktop $desktop_version. Start it from your launcher, or with: stratum-desktop"
}

unpack_desktop() {
  data=${XDG_DATA_HOME:-$HOME/.local/share}
  mkdir -p "$data/applications" "$bin_dir" || fail "cannot make $data/applications or $bin_dir."
  staged=$(mktemp -d "$data/.stratum-desktop-XXXXXX")
  tar -xzf "$work/$package" -C "$staged" || fail "$package cannot be unpacked"
  "$staged/lib/stratum-desktop/stratum-desktop" --version >/dev/null ||
    fail "Stratum Desktop does not run here, and was not installed. It needs WebKitGTK 4.1: libwebkit2gtk-4.1-0, webkit2gtk4.1 or webkit2gtk-4.1."
  [ ! -e "$data/stratum-desktop" ] || mv "$data/stratum-desktop" "$staged/old"
  mv "$staged/lib/stratum-desktop" "$data"
  ln -sf "$data/stratum-desktop/stratum-desktop" "$bin_dir/stratum-desktop"
  cp -R "$staged/share/icons" "$data"
  # A launcher may not have $bin_dir on its PATH. The entry's format escapes twice: as a quoted word, and as a value.
  program=$(printf %s "$data/stratum-desktop/stratum-desktop" | sed 's/["`$\\]/\\&/g; s/\\/\\\\/g; s/%/%%/g')
  { grep -v '^Exec=' "$staged"/share/applications/*; printf 'Exec="%s"\n' "$program"; } >"$data/applications/stratum-desktop.desktop"
}

# In an empty project, so that only the global config counts.
stratum() { (mkdir -p "$work/.git" && echo '{}' >"$work/.stratumrc.json" && cd "$work" && "$binary" "$@"); }

install_config() {
  backup=
  (umask 077 && mkdir -p "$STRATUM_HOME")
  if [ -e "$global" ]; then
    backup=$(mktemp "$global.backup-$(date +%Y%m%d)-XXXXXX")
    cat "$global" >"$backup"
  fi
  (umask 077 && cat "$work/config" >"$global")
  if stratum config get >/dev/null; then
    say "Installed $global.${backup:+ The old one is now $backup.}"
  elif [ -n "$backup" ]; then
    cat "$backup" >"$global" && rm "$backup"
    fail "Stratum rejects that config, so the old one is restored."
  else
    rm "$global"
    fail "Stratum rejects that config, so it was not installed."
  fi
}

configure() {
  [ -z "$config" ] || install_config
  if [ -n "$base_url" ]; then
    stratum provider add --global --default "--base-url=$base_url" ${model:+"--model=$model"} \
      ${api_key_env:+"--api-key-env=$api_key_env"} ${api_key:+"--api-key=$api_key"} -- "${provider:-default}"
  elif [ ! -e "$global" ] && [ -x "$binary" ] && ! is_on "$no_config" && can_ask; then
    stratum provider add --global </dev/tty || say "No provider was saved. Later, run: stratum provider add --global"
  fi
}

main() {
  read_options "$@"
  check_options
  from=${from%/}
  platform=$(uname -s | sed 's/Linux/linux/; s/Darwin/macos/')-$(uname -m | sed 's/arm64/aarch64/; s/amd64/x86_64/')
  STRATUM_HOME=${STRATUM_HOME:-$HOME/.stratum}
  case $STRATUM_HOME in /*) ;; *) STRATUM_HOME=$PWD/$STRATUM_HOME ;; esac
  export STRATUM_HOME
  global=$STRATUM_HOME/.stratumrc.json binary=$bin_dir/stratum staged=
  work=$(mktemp -d)
  trap 'rm -rf "$work" ${staged:+"$staged"}' EXIT
  trap 'exit 130' INT TERM

  if is_on "$desktop"; then find_desktop; fi
  if ! is_on "$no_cli"; then
    find_cli
  elif [ ! -x "$binary" ] && [ -n "$config$base_url" ]; then
    # A subshell, since this script has a function of that name.
    binary=$(sh -c 'command -v stratum') || fail "the config is checked by the CLI, which is not installed. Drop --no-cli."
  fi
  [ -z "$config" ] || say "Config: $config -> $global"
  [ -z "$base_url" ] || say "Provider: ${provider:-default} -> $global"
  if is_on "$dry_run"; then say "This was a dry run, so nothing was changed."; return; fi

  # All is fetched and checked before anything changes.
  [ -z "$config" ] || fetch "$config" "$work/config" || fail "cannot get the config $config"
  if is_on "$desktop"; then download "desktop/$desktop_version" "$package"; fi
  if ! is_on "$no_cli"; then
    get_cli
    place "$work/stratum" stratum --version
    say "Installed $("$binary" --version)."
    case :$PATH: in *":$bin_dir:"*) ;; *) say "Add it to your PATH: export PATH=\"$bin_dir:\$PATH\"" ;; esac
  fi
  if is_on "$desktop"; then install_desktop; fi
  configure
  is_on "$no_cli" || say "Next: stratum doctor"
}

# Last, so that a download that was cut short runs nothing.
main "$@"
