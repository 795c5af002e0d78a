#!/usr/bin/env bash
# collect_notices.sh OUTPUT FILE...
# Writes THIRD_PARTY.md to OUTPUT, followed by the notices of the Debian packages that are compiled
# into Forerun or loaded by the programs among FILE. Any other FILE is a Python package's notice.
set -euo pipefail
output=$1
shift
mkdir -p "$(dirname "$output")"
exec >"$output"
cat "$(dirname "$0")/../THIRD_PARTY.md"

packages=(libboost1.74-dev libcli11-dev libfarmhash-dev libflatbuffers-dev libfmt-dev libhwy-dev
  libprotozero-dev libre2-dev libutf8proc-dev libutfcpp-dev nlohmann-json3-dev)
quote() { printf '\n## %s\n\n' "$1" && sed 's/^/    /' "$2"; }

libraries=()
for file in "$@"; do
  if listed=$(ldd "$file" 2>/dev/null); then
    for path in $(awk '$2 == "=>" { print $3 }' <<<"$listed"); do
      libraries+=("*$(realpath "$path" | sed "s:^/usr::")")  # Packages list it with or without /usr.
    done
  else
    quote "$(basename "${file%.dist-info/*}")" "$file"
  fi
done

command -v dpkg-query >/dev/null || exit 0
mapfile -t -O ${#packages[@]} packages < <(dpkg-query --search "${libraries[@]}" | cut -d: -f1)
notices=()
for package in $(printf '%s\n' "${packages[@]}" | sort -u | grep -vxE 'libc6|libgcc-s1|libstdc\+\+6'); do
  notice=/usr/share/doc/$package/copyright
  [[ -f $notice ]] || continue
  quote "$package $(dpkg-query --show --showformat '${Version}' "$package")" "$notice"
  notices+=("$notice")
done

# Debian's notices point to the longer licences.
for licence in $(grep -ohE '/usr/share/common-licenses/[-.A-Za-z0-9]*[A-Za-z0-9]' "${notices[@]}" /dev/null | sort -u); do
  if [[ -f $licence ]]; then quote "$(basename "$licence")" "$licence"; fi
done
