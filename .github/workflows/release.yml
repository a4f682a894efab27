# Builds a release folder for `install.sh --from`, and attaches it to the tag's release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # An old Ubuntu, so that the binary runs on an old glibc too.
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel, windows-2022]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - if: runner.os == 'Linux'
        name: Install what the desktop's packages need
        run: |
          sudo apt-get update
          sudo apt-get install --yes libwebkit2gtk-4.1-dev libfuse2
          sudo curl --fail --location --output /usr/local/bin/appimagetool \
            "https://github.com/AppImage/appimagetool/releases/download/1.9.0/appimagetool-$(uname -m).AppImage"
          sudo chmod +x /usr/local/bin/appimagetool
      - if: runner.os == 'Windows'
        run: choco install --yes nsis && echo 'C:\Program Files (x86)\NSIS' >> "$GITHUB_PATH"
      - run: install/package.sh ${{ runner.os != 'macOS' && '--desktop' || '' }} release
      - if: runner.os != 'Windows'
        run: install/install.sh --from release --bin-dir "$RUNNER_TEMP/bin" --no-config --yes
      - if: runner.os == 'Windows'
        shell: pwsh
        run: ./install/install.ps1 -From release -BinDir "$env:RUNNER_TEMP/bin" -NoConfig -Yes
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: |
            release
            !release/**/SHA256SUMS

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: release
          merge-multiple: true
      - name: Sum every package, if the tag names their version
        run: |
          for product in cli desktop; do
            (cd "release/$product/${GITHUB_REF_NAME#v}" && sha256sum -- stratum-* > SHA256SUMS)
          done
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cp install/install.sh install/install.ps1 release
          tar -czf release-folder.tar.gz release
          cat release/*/*/SHA256SUMS > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes release-folder.tar.gz release/*/*/stratum-* SHA256SUMS
