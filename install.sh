#!/bin/sh
# Builds and installs Rockpool, then starts it. Only rockpool's own output goes to stdout.
set -eu

usage() {
    cat <<'TEXT'
Usage: ./install.sh [--minimal] [--no-start] [ARGUMENTS FOR rockpool]

  --minimal    leave out the optional features, for a quicker build and a smaller program
  --no-start   install only

The executables go to $CARGO_INSTALL_ROOT/bin, by default ~/.cargo/bin.
Example: ./install.sh chat -m "hello"
TEXT
}

say() { printf '%s\n' "$*" >&2; }
fail() { say "error: $*"; exit 1; }
has() { command -v "$1" >/dev/null 2>&1; }

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"
    elif ! has sudo; then return 1
    elif [ -t 0 ]; then sudo "$@"
    else sudo -n "$@"
    fi
}

# A C compiler links the program and builds SQLite; curl fetches Rust.
get_build_tools() {
    say "Installing a C compiler and curl."
    if has apt-get; then
        as_root apt-get update -qq &&
            as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq gcc libc6-dev curl ca-certificates
    elif has dnf; then as_root dnf install -y gcc curl
    elif has pacman; then as_root pacman -S --needed --noconfirm gcc curl
    elif has apk; then as_root apk add gcc musl-dev curl
    else return 1
    fi
}

rust_is_recent() {
    found=$(cargo --version 2>/dev/null | sed -n 's/^cargo 1\.\([0-9]*\).*/\1/p')
    [ "${found:-0}" -ge "$rust_minor" ]
}

get_rust() {
    say "Installing Rust 1.$rust_minor or later with rustup."
    if has rustup; then
        rustup toolchain install stable --profile minimal
    else
        { has curl || get_build_tools; } &&
            curl --proto '=https' -fsS https://sh.rustup.rs | sh -s -- -y --profile minimal
    fi || return 1
    PATH="$cargo_home/bin:$PATH"
    export RUSTUP_TOOLCHAIN=stable
    rust_is_recent
}

features='' start=yes
while [ $# -gt 0 ]; do
    case $1 in
        --minimal) features=--no-default-features ;;
        --no-start) start=no ;;
        -h | --help) usage; exit ;;
        *) break ;;
    esac
    shift
done

source=$(cd "$(dirname "$0")" && pwd)
cargo_home=${CARGO_HOME:-$HOME/.cargo}
root=${CARGO_INSTALL_ROOT:-$cargo_home}
rust_minor=$(sed -n 's/^rust-version = "1\.\([0-9]*\).*/\1/p' "$source/Cargo.toml")
users_path=$PATH
PATH="$PATH:$cargo_home/bin"

has cc || get_build_tools >&2 ||
    fail "a C compiler is needed; install gcc (on a Mac, run xcode-select --install) and run this again"
rust_is_recent || get_rust >&2 ||
    fail "Rust 1.$rust_minor or later is needed; install it from https://rustup.rs and run this again"

say "Building Rockpool. The first build takes several minutes."
cargo install --locked --force --path "$source/host/cli" --root "$root" ${features:+"$features"} >&2

case ":$users_path:" in
    *":$root/bin:"*) ;;
    *) say "To run it as \`rockpool\`, add $root/bin to your PATH." ;;
esac
[ "$start" = no ] || exec "$root/bin/rockpool" "$@"
