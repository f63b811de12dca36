#!/usr/bin/env bash
# Makes a base image without a registry: Debian 12, micromamba and this machine's certificates.
# Use it with INTERCODE_BASE_IMAGE=<tag>. Needs root, mmdebstrap and micromamba.
set -euo pipefail

tag=${1:?usage: make_base_image.sh TAG}
docker image inspect "$tag" >/dev/null 2>&1 && exit 0

certificates=/etc/ssl/certs/ca-certificates.crt
# shellcheck disable=SC2016  # mmdebstrap gives each hook the new root as $1
mmdebstrap --quiet --variant=minbase \
    --customize-hook='mkdir -p "$1/etc/ssl/certs"' \
    --customize-hook="upload $certificates $certificates" \
    --customize-hook="upload $(command -v micromamba) /usr/bin/micromamba" \
    --customize-hook='chmod 755 "$1/usr/bin/micromamba"' \
    bookworm | docker import - "$tag"
