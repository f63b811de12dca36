#!/usr/bin/env bash
# Reruns the slow checks from the sources, in Docker, in a temporary folder, and prints the manual's tables.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

[[ -d ${1:-} ]] || fail "Usage: scripts/release.sh CHECKOUT, where CHECKOUT is a clone of princeton-nlp/intercode."
checkout=$(cd "$1" && pwd)
install_package "[dev]"
cd "$(mktemp -d)"
export INTERCODE_SOURCE=$checkout INTERCODE_SANDBOX=docker INTERCODE_HOME=$PWD/cache
echo "Working in $PWD" >&2

python "$root/scripts/release/audits.py"
python "$root/scripts/release/bash_reward.py"
python "$root/scripts/release/replays.py" --source "$checkout" --logs "$checkout/data/results"
python "$root/scripts/release/ctf.py" --source "$checkout"
python "$root/scripts/release/own_tasks.py"
