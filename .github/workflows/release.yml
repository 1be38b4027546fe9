# Publishes the binaries, the installer and the image. The jobs that build have no permission to write, and nothing is
# published until all of them have passed.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

# Naming the shell turns on pipefail.
defaults:
  run:
    shell: bash

jobs:
  version:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      # The chart's appVersion is the image tag that it uses by default.
      - name: Compare the tag with the versions in the files
        run: |
          crate=$(cargo metadata --no-deps --format-version 1 | jq -r '.packages[0].version')
          chart=$(sed -n 's/^appVersion: //p' deploy/helm/tribunal/Chart.yaml)
          if [ "$GITHUB_REF_NAME" != "v$crate" ] || [ "$GITHUB_REF_NAME" != "v$chart" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but Cargo.toml has $crate and the chart's appVersion is $chart. Make them agree, and tag again."
            exit 1
          fi

  test:
    needs: version
    uses: ./.github/workflows/ci.yml

  linux:
    needs: version
    strategy:
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, arch: amd64, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      TARGET: ${{ matrix.target }}
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Build the image
        run: |
          docker buildx build --load --provenance=false --tag "tribunal:$ARCH" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.version=${GITHUB_REF_NAME#v}" .
          docker run --rm "tribunal:$ARCH" --version
          docker save --output "image-$ARCH.tar" "tribunal:$ARCH"
      # The archive gets the image's binary, which was linked against Debian 12's glibc and not the runner's newer one.
      - name: Copy the binary out of the image
        run: docker cp "$(docker create "tribunal:$ARCH"):/usr/local/bin/tribunal" tribunal
      - name: Check that it needs only glibc 2.34, libgcc and zlib
        run: |
          glibc=$(objdump -T tribunal | grep -oE 'GLIBC_[0-9.]+' | sort -V | tail -n 1)
          others=$(ldd tribunal | grep -vE 'linux-vdso|ld-linux|lib(c|m|gcc_s|z)\.so' || true)
          if [ -n "$others" ] || ! printf '%s\n' "$glibc" GLIBC_2.34 | sort -V --check=quiet; then
            echo "::error::The binary needs more than install.sh and docs/installing.md say: $glibc $others"
            exit 1
          fi
      - run: .ci/installer tribunal
      - run: .ci/package archive dist "$TARGET" tribunal
      - uses: actions/upload-artifact@v7
        with:
          name: archive-${{ matrix.target }}
          path: dist/
          if-no-files-found: error
      - uses: actions/upload-artifact@v7
        with:
          name: image-${{ matrix.arch }}
          path: image-${{ matrix.arch }}.tar
          if-no-files-found: error
          retention-days: 7

  macos:
    needs: version
    strategy:
      matrix:
        include:
          - { target: x86_64-apple-darwin, runner: macos-26-intel }
          - { target: aarch64-apple-darwin, runner: macos-26 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      TARGET: ${{ matrix.target }}
      RUSTUP_TOOLCHAIN: "1.95"
      MACOSX_DEPLOYMENT_TARGET: "11.0"
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - name: Build the binary
        run: |
          cargo build --release --locked --target "$TARGET"
          cp "target/$TARGET/release/tribunal" .
      - name: Check that it needs only the system's libraries
        run: |
          libraries=$(otool -L tribunal | tail -n +2)
          if grep -vE '^[[:space:]]*/(usr/lib|System/Library)/' <<<"$libraries"; then
            echo "::error::The binary needs the libraries above, which are not part of macOS."
            exit 1
          fi
      - run: .ci/installer tribunal
      - run: .ci/package archive dist "$TARGET" tribunal
      - uses: actions/upload-artifact@v7
        with:
          name: archive-${{ matrix.target }}
          path: dist/
          if-no-files-found: error

  publish:
    needs: [test, linux, macos]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: archive-*
          path: dist
          merge-multiple: true
      - uses: actions/download-artifact@v8
        with:
          pattern: image-*
          path: images
          merge-multiple: true
      - name: Add the installer, the checksums and the notes
        run: .ci/package finish dist "$GITHUB_REF_NAME" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases" >notes.md
      - name: Publish the image
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          # An image's name must be in lower case.
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for arch in amd64 arm64; do
            docker load --input "images/image-$arch.tar"
            docker tag "tribunal:$arch" "$image-$arch"
            docker push "$image-$arch"
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          printf '\n%s\n' "The container image is \`$image\`." >>notes.md
      # This comes last, because it is the one step that cannot be repeated.
      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --title "$GITHUB_REF_NAME" --notes-file notes.md
