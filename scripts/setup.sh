# shellcheck shell=bash
# Sourced by the launcher and the test command. Each step is skipped when it is done already.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${INTERCODE_VENV:-$root/.venv}

fail() {
    echo "Error: $*" >&2
    exit 1
}

find_python() {
    local candidate
    for candidate in python3 python3.13 python3.12 python3.11; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    fail "Python 3.11 or later is needed."
}

# Takes the extras to install, such as "[dev]".
install_package() {
    local python stamp
    stamp="$venv/.installed-$({ echo "$root"; cat "$root/pyproject.toml"; } | cksum | cut -d' ' -f1)"
    if [[ ! -e $stamp$1 ]]; then
        echo "Installing into $venv. This takes a few minutes, once." >&2
        python=$(find_python)
        [[ -x $venv/bin/pip ]] || "$python" -m venv "$venv" || fail "Cannot make $venv. On Debian, install python3-venv."
        "$venv/bin/python" -c 'import torch' 2>/dev/null || "$venv/bin/pip" install --quiet torch==2.13.0 >&2
        "$venv/bin/pip" install --quiet --editable "$root$1" >&2
        touch "$stamp" "$stamp$1"
    fi
    export PATH="$venv/bin:$PATH"
}

install_bubblewrap() {
    command -v bwrap >/dev/null && return
    local install
    if command -v apt-get >/dev/null; then
        install="apt-get update -qq && apt-get install -y -qq bubblewrap python3"
    elif command -v dnf >/dev/null; then
        install="dnf install -y bubblewrap python3"
    elif command -v pacman >/dev/null; then
        install="pacman -S --needed --noconfirm bubblewrap python"
    elif [[ $(uname) == Darwin ]]; then
        fail "There is no sandbox. Run this, then try again: brew install colima docker && colima start"
    else
        fail "There is no sandbox. Install bubblewrap or start a Docker engine, then try again."
    fi
    if [[ $(id -u) == 0 ]]; then
        echo "Installing bubblewrap, for the sandbox." >&2
        sh -c "$install" >&2
    else
        fail "There is no sandbox. Run this, then try again: sudo sh -c '$install'"
    fi
}

ensure_sandbox() {
    docker info >/dev/null 2>&1 || install_bubblewrap
}
