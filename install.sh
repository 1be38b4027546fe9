#!/bin/sh
# Installs a release of Tribunal on Linux or macOS. Run it with --help for the options.

# The shell reads up to the closing brace before it runs anything, so a download that was cut off does nothing.
{
set -eu

# A release's own copy of this script has these two filled in.
releases=''
version='latest'

dir=${HOME:+$HOME/.local/bin}
pinned_sha256=''
scratch=''
staged=''

usage() {
  cat <<USAGE
Usage: install.sh [--version vX.Y.Z] [--dir DIR] [--releases URL] [--sha256 HEX]

  --version vX.Y.Z  The release to install, or "latest" (default: $version)
  --dir DIR         The folder for the binary (default: ~/.local/bin)
  --releases URL    Where the releases are (${releases:+default: }${releases:-such as https://github.com/OWNER/tribunal/releases})
  --sha256 HEX      The SHA-256 that the release's SHA256SUMS file must have
USAGE
}

has() { command -v "$1" >/dev/null 2>&1; }

fail() {
  printf 'install.sh: %s\n' "$*" >&2
  exit 1
}

clean_up() {
  [ -z "$scratch" ] || rm -rf "$scratch"
  [ -z "$staged" ] || rm -f "$staged"
}

parse_options() {
  while [ $# -gt 0 ]; do
    case $1 in
      -h | --help) usage; exit ;;
      --version) version=${2-} ;;
      --dir) dir=${2-} ;;
      --releases) releases=${2-} ;;
      --sha256) pinned_sha256=$(printf '%s' "${2-}" | tr 'A-F' 'a-f') ;;
      *) fail "unknown option $1; run with --help for the options" ;;
    esac
    # An empty value is usually an unset variable, and must not turn --sha256 off.
    [ -n "${2-}" ] || fail "$1 needs a value"
    shift 2
  done
}

check_options() {
  if [ "$version" != latest ] && ! matches "$version" 'v[0-9]+\.[0-9]+\.[0-9]+'; then
    fail "--version must be vX.Y.Z or latest, not $version"
  fi
  if [ -n "$pinned_sha256" ] && ! matches "$pinned_sha256" '[0-9a-f]{64}'; then
    fail "--sha256 must be 64 hexadecimal digits"
  fi
  case $releases in
    '') fail "give --releases, such as https://github.com/OWNER/tribunal/releases" ;;
    https://?*) ;;
    *) is_loopback "$releases" || fail "--releases must start with https://, or with http:// for 127.0.0.1, localhost or [::1]" ;;
  esac
  case $dir in
    '') fail "HOME is not set; give --dir" ;;
    /*) ;;
    *) dir=$PWD/$dir ;;
  esac
  releases=${releases%/}
}

# Whether the whole text matches. Newlines are replaced, because grep would accept a match on any one line.
matches() { printf '%s' "$1" | tr '\n' ' ' | grep -Eqx "$2"; }

is_loopback() { matches "$1" 'http://(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?(/.*)?'; }

detect_target() {
  platform=$(uname -sm)
  case $platform in
    'Linux x86_64') target=x86_64-unknown-linux-gnu ;;
    'Linux aarch64' | 'Linux arm64') target=aarch64-unknown-linux-gnu ;;
    'Darwin x86_64') target=x86_64-apple-darwin ;;
    'Darwin arm64') target=aarch64-apple-darwin ;;
    *) fail "there is no binary for $platform; releases are for Linux and macOS, on x86-64 and ARM64" ;;
  esac
}

check_tools() {
  for tool in curl tar gzip; do
    has "$tool" || fail "install $tool first"
  done
  has sha256sum || has shasum || fail "install sha256sum or shasum first"
}

# Read from standard input, because both programs change their output for some file names.
sha256_of() {
  if has sha256sum; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1
}

download() {
  file=$1
  case $version in
    latest) url=$releases/latest/download/$file ;;
    *) url=$releases/download/$version/$file ;;
  esac
  set -- --fail --silent --show-error --globoff --location --proto-redir '=https' \
    --retry 3 --connect-timeout 30 --speed-limit 1 --speed-time 60
  if is_loopback "$url"; then set -- "$@" --noproxy '*'; fi
  curl "$@" --output "$scratch/$file" "$url" ||
    fail "could not download $url; check the network, and that the release $version exists and is public"
}

download_checksums() {
  download SHA256SUMS
  actual=$(sha256_of "$scratch/SHA256SUMS")
  if [ -n "$pinned_sha256" ] && [ "$actual" != "$pinned_sha256" ]; then
    fail "SHA256SUMS has the SHA-256 $actual, but --sha256 is $pinned_sha256." \
      "Either that value is for another version, or the release was changed"
  fi
}

download_archive() {
  expected=$(awk -v name="$archive" '$2 == name || $2 == "*" name { print $1; exit }' "$scratch/SHA256SUMS")
  [ -n "$expected" ] || fail "SHA256SUMS of the release $version has no line for $archive; try another version"
  download "$archive"
  actual=$(sha256_of "$scratch/$archive")
  if [ "$actual" != "$expected" ]; then
    fail "$archive has the SHA-256 $actual, but SHA256SUMS lists $expected." \
      "The download is damaged or was changed; try again"
  fi
}

# The binary is tried in its own folder: a rename there is atomic, and the temporary folder may forbid running programs.
install_binary() {
  [ ! -d "$dir/tribunal" ] || fail "$dir/tribunal is a folder; move it, or give another --dir"
  if ! mkdir -p "$dir" || ! staged=$(mktemp "$dir/.tribunal.XXXXXX"); then
    fail "cannot write to $dir; give another --dir"
  fi
  tar -xzOf "$scratch/$archive" tribunal >"$staged" || fail "could not unpack tribunal from $archive into $dir"
  chmod 755 "$staged"
  if ! installed=$("$staged" --version </dev/null) || ! matches "$installed" 'tribunal .+'; then
    fail "the downloaded binary does not run here. It needs glibc 2.34 or macOS 11, or later; otherwise build from source"
  fi
  mv -f "$staged" "$dir/tribunal" || fail "cannot replace $dir/tribunal; give another --dir"
  staged=''
}

report() {
  printf 'Installed %s as %s\n' "$installed" "$dir/tribunal"
  case :$PATH: in
    *:"${dir%/}":* | *:"${dir%/}"/:*) ;;
    *) printf '%s\n' "$dir is not on your PATH. Add this to your shell's profile:" "  export PATH=\"$dir:\$PATH\"" ;;
  esac
}

parse_options "$@"
check_options
detect_target
check_tools
archive=tribunal-$target.tar.gz

trap clean_up EXIT
trap 'exit 1' HUP INT TERM
scratch=$(mktemp -d "${TMPDIR:-/tmp}/tribunal-install.XXXXXX") || fail "cannot create a temporary folder; set TMPDIR"

download_checksums
download_archive
install_binary
report
}
