#!/usr/bin/env bash
# Installs those of the Debian packages listed in the given files that this machine lacks.
set -euo pipefail

mapfile -t packages < <(grep -hv '^#' "$@")
if ! command -v apt-get >/dev/null; then
  echo "This is not Debian. Going on as if it had its own form of: ${packages[*]}" >&2
  exit 0
fi

missing=()
for package in "${packages[@]}"; do
  status=$(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null || true)
  [[ $status == installed* ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

echo "Installing ${missing[*]}" >&2
as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" apt-get install -qq --yes --no-install-recommends "${missing[@]}"
