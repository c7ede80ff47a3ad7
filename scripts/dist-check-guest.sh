#!/bin/bash
# What dist-check does as root in its container: dist-check-guest.sh MODEL_PORT TARBALL DEB
set -euo pipefail
trap 'echo "dist-check: this failed: $BASH_COMMAND" >&2' ERR
port=$1 tarball=$2 deb=$3
useradd --create-home ada
cd /home/ada
as_user() { setpriv --reuid ada --regid ada --init-groups --reset-env "$@"; }

# refused MESSAGE COMMAND...
refused() {
    local expected=$1 said
    shift
    if said=$(as_user "$@" 2>&1) || [[ $said != *"$expected"* || -e .local ]]; then
        echo "dist-check: expected a refusal with \"$expected\" from $*, but got: $said" >&2
        exit 1
    fi
    echo "ok: $said"
}

# pretend MESSAGE SYSTEM PROCESSOR BITS LIBRARY INSTALLER...
pretend() {
    install -D /dev/stdin /tmp/pretend/uname <<<"case \$1 in -s) echo $2 ;; -m) echo $3 ;; esac"
    install /dev/stdin /tmp/pretend/getconf <<<"case \$1 in LONG_BIT) echo $4 ;; *) echo $5 ;; esac"
    refused "$1" env "PATH=/tmp/pretend:$PATH" "${@:6}"
}

mkdir /tmp/unpacked /tmp/cut
tar -C /tmp/unpacked --strip-components 1 -xzf "$tarball" --exclude bin --exclude share
unpacked=/tmp/unpacked/install.sh
own=$(uname -m)
if [ "$own" = x86_64 ]; then other=aarch64; else other=x86_64; fi
pretend "Pi 1" Linux armv6l 32 "glibc 2.36" /install.sh --from "$tarball"
pretend "64-bit Raspberry Pi OS" Linux armv7l 32 "glibc 2.36" $unpacked
pretend "64-bit Raspberry Pi OS" Linux aarch64 32 "glibc 2.36" /install.sh --from "$deb"
pretend "no package for riscv64" Linux riscv64 64 "glibc 2.36" $unpacked
pretend "are for Linux" Darwin arm64 64 "" $unpacked
pretend "needs glibc, which" Linux "$own" 64 "" $unpacked
pretend "has 2.9" Linux "$own" 64 "glibc 2.9" $unpacked
pretend "has 2.27" Linux "$own" 64 "glibc 2.27" /install.sh --from "$deb"
pretend "this machine is $other" Linux $other 64 "glibc 2.36" $unpacked
head -c 100000 "$deb" >/tmp/cut/rockpool.deb
refused "SHA256SUMS is missing" /install.sh --from /tmp/cut/rockpool.deb
cp /packages/SHA256SUMS /tmp/cut
refused "is not in" /install.sh --from /tmp/cut/rockpool.deb

# The slim images leave out manuals.
rm -f /etc/dpkg/dpkg.cfg.d/docker
/install.sh --from "$deb" --no-start >/tmp/log 2>&1 || { cat /tmp/log; exit 1; }
[ -z "$(dpkg --verify rockpool)" ]
as_user env ROCKPOOL_HOME=/home/ada/from-deb /scripts/dist-turn "$port" landlock rockpool
[[ $(zcat /usr/share/man/man1/rockpool.1.gz) == *".TH "* ]]
grep -q '^#compdef rockpool' /usr/share/zsh/vendor-completions/_rockpool
grep -q '^complete -c rockpool' /usr/share/fish/vendor_completions.d/rockpool.fish
grep -q '^tokio [0-9]' /usr/share/doc/rockpool/LICENSES-THIRD-PARTY
as_user env ROCKPOOL_HOME=/home/ada/from-deb rockpool skill add /usr/share/doc/rockpool/groups/examples/skills/split-bill
bash -c 'source /usr/share/bash-completion/completions/rockpool && complete -p rockpool' >/dev/null
dpkg --purge rockpool >/dev/null

[[ $(as_user /install.sh --from "$tarball" --version) == "rockpool "* ]]
as_user env ROCKPOOL_HOME=/home/ada/from-tarball /scripts/dist-turn "$port" landlock .local/bin/rockpool
[ -s .local/share/man/man1/rockpool.1.gz ]
