#!/bin/sh
# Adds this machine's packages to a release folder, with their checksums, and points a channel at them.
# Usage: package.sh [--desktop] <folder> [<stratum> [<stratum-desktop>]]     It builds a binary that is not given.
# A version with a suffix, such as 1.0.0-beta.1, goes to the beta channel alone.
set -eu

desktop=
if [ "${1:-}" = --desktop ]; then desktop=1; shift; fi
release=${1:?usage: package.sh [--desktop] <folder> [<stratum> [<stratum-desktop>]]}
mkdir -p "$release"
release=$(cd "$release" && pwd)
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022

case $(uname -s) in
  Linux) system=linux exe= ;;
  Darwin) system=macos exe= ;;
  *) system=windows exe=.exe ;;
esac
platform=$system-$(uname -m | sed 's/arm64/aarch64/')

has() { command -v "$1" >/dev/null; }

# Usage: prepare <product> <program> <its crate> [<binary>]. It sets $version, and $package, to which an ending is added.
prepare() {
  [ -n "$4" ] || cargo install --locked --path "$3" --root "$work/built" --no-track
  cp "${4:-$work/built/bin/$2$exe}" "$work/$2$exe"
  chmod 755 "$work/$2$exe"
  version=$("$work/$2$exe" --version)
  version=${version#"$2 "}
  mkdir -p "$release/$1/$version"
  package=$release/$1/$version/$2-$version-$platform
}

# Usage: publish <product>
publish() {
  (cd "$release/$1/$version" && if has sha256sum; then sha256sum -- stratum-*; else shasum -a 256 -- stratum-*; fi) >"$release/$1/$version/SHA256SUMS"
  echo "$version" >"$release/$1/beta"
  case $version in *-*) ;; *) echo "$version" >"$release/$1/stable" ;; esac
  ls -d "$package".*
}

# What every Linux package holds below /usr. The window has a `stratum` of its own, which is on no PATH.
lay_out() {
  usr=$work/root/usr
  install -D -t "$usr/lib/stratum-desktop" "$work/stratum-desktop" "$work/stratum"
  install -D -m 644 -t "$usr/share/applications" "$checkout/src/desktop/stratum-desktop.desktop"
  install -D -m 644 "$checkout/src/web/page/icon.svg" "$usr/share/icons/hicolor/scalable/apps/stratum-desktop.svg"
  install -D -m 644 "$checkout/LICENSE" "$usr/share/doc/stratum-desktop/copyright"
  mkdir "$usr/bin"
  ln -s ../lib/stratum-desktop/stratum-desktop "$usr/bin"
}

make_deb() {
  # dpkg-shlibdeps works only in what looks like a source package.
  mkdir "$work/debian" "$work/root/DEBIAN"
  : >"$work/debian/control"
  libraries=$(cd "$work" && dpkg-shlibdeps -O "$usr"/lib/stratum-desktop/* 2>/dev/null)
  cat >"$work/root/DEBIAN/control" <<END
Package: stratum-desktop
Version: $(echo "$version" | tr - '~')
Architecture: $(dpkg --print-architecture)
Maintainer: The Stratum project
Installed-Size: $(du -sk "$usr" | cut -f1)
Depends: ${libraries#shlibs:Depends=}
Recommends: git, xdg-utils
Section: devel
Priority: optional
Description: agent for your code and your servers, in a window
 Stratum works with any OpenAI-compatible model server, and is built for
 local ones. The window shares its config and sessions with the command line.
END
  dpkg-deb --root-owner-group -Zgzip --build "$work/root" "$package.deb" >/dev/null
  rm -r "$work/root/DEBIAN"
}

# Like the archive, it uses the system's WebKitGTK.
make_appimage() {
  ln -s usr/bin/stratum-desktop "$work/root/AppRun"
  cp "$usr"/share/applications/* "$usr"/share/icons/hicolor/scalable/apps/* "$work/root"
  ARCH=$(uname -m) appimagetool "$work/root" "$package.AppImage"
}

cp "$checkout/LICENSE" "$work"
prepare cli stratum "$checkout" "${2:-}"
(cd "$work" && tar -czf - "stratum$exe" LICENSE) >"$package.tar.gz"
publish cli

[ -n "$desktop" ] || exit 0
[ "$system" != macos ] || { echo "error: there is no desktop package for macOS. Leave --desktop out." >&2; exit 1; }
prepare desktop stratum-desktop "$checkout/src/desktop" "${3:-}"
if [ "$system" = windows ]; then
  makensis "-DVERSION=$version" "-DFILES=$(cygpath -w "$work")" "-DOUTPUT=$(cygpath -w "$package.exe")" "$checkout/src/desktop/installer.nsi"
else
  lay_out
  tar -czf "$package.tar.gz" --owner=0 --group=0 -C "$usr" lib share
  if has dpkg-shlibdeps; then make_deb; else echo "There is no dpkg-dev, so no .deb is made." >&2; fi
  if has appimagetool; then make_appimage; else echo "There is no appimagetool, so no AppImage is made." >&2; fi
fi
publish desktop
