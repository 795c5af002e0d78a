#!/usr/bin/env bash
# Installs the last commit in each of the three ways, outside the checkout, and runs the digits
# model with each: the wheel, `pip install git+file://...`, and the CMake and pkg-config packages.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# All three builds lie as deep below their sources as build/release does, so they share its cache.
export TMPDIR=$scratch CCACHE_BASEDIR=$scratch CCACHE_NOHASHDIR=1 CMAKE_CXX_COMPILER_LAUNCHER=ccache
export CXX=${CXX:-c++} PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1
unset PYTHONPATH
git clone --quiet "$checkout" "$scratch/source"
cp -r "$scratch/source/examples/digits" "$scratch/empty"
cd "$scratch/empty"

expect_seven() {
  local answer
  answer=$("$@")
  [[ $answer == *"  7"* || $answer == 7* ]] || { echo "$* gave: $answer" >&2 && exit 1; }
}

check_environment() {
  "$checkout/.venv/bin/python" -m venv "$scratch/$1"
  "$scratch/$1/bin/pip" install "$2"
  expect_seven "$scratch/$1/bin/forerun" run digits.h5 --input seven.png --pixels 0:1 --top 1
  expect_seven "$scratch/$1/bin/python" -c \
    'import forerun, numpy; print(forerun.load("digits.h5")(numpy.load("seven.npy")).argmax())'
}

"$scratch/source/scripts/build_wheel.sh" "$checkout/.venv/bin" 2>"$scratch/log" ||
  { cat "$scratch/log" >&2 && exit 1; }
check_environment wheel "$scratch"/source/dist/*.whl
packages=$(echo "$scratch"/wheel/lib/*/site-packages)
if ldd "$packages"/forerun/_native*.so | grep -E 'exif|jpeg|png' | grep -v "$scratch"; then
  echo "The wheel leans on this machine's libraries" >&2 && exit 1
fi
grep -q '^## libexif' "$packages"/forerun-*.dist-info/licenses/THIRD_PARTY.md
echo "The wheel works: $(basename "$scratch"/source/dist/*.whl)"

check_environment git "git+file://$scratch/source"
echo "pip install git+file:// works"

build=$scratch/source/build/plain
cmake -S "$scratch/source" -B "$build" -G Ninja >/dev/null
cmake --build "$build" >/dev/null
cmake --install "$build" --prefix "$scratch/prefix" >/dev/null
cp -r "$scratch"/source/examples/{c,cpp,extension} "$scratch"
rm -rf "$scratch/source"
expect_seven "$scratch/prefix/bin/forerun" run digits.h5 --input seven.npy --top 1

for project in "$scratch"/{c,cpp,extension}; do
  cmake -S "$project" -B "$project/build" -DCMAKE_PREFIX_PATH="$scratch/prefix" >/dev/null
  cmake --build "$project/build" >/dev/null
done
for program in "$scratch"/{c/build/digit,c/build/digit_static,cpp/build/digit}; do
  expect_seven "$program"
done
grep -q '^## libexif' "$scratch/prefix/share/doc/forerun/THIRD_PARTY.md"
"$scratch/prefix/bin/forerun" run "$scratch/extension/model.xml" --input seven.npy \
  --extension "$scratch/extension/build/libkeep_above.so" >/dev/null

# This one also links libprotobuf, with which engines that bring their own copy clash.
library=$(find "$scratch/prefix" -name libforerun.so)
read -ra flags < <(PKG_CONFIG_PATH=${library%/*}/pkgconfig pkg-config --cflags --libs forerun protobuf)
c++ -std=c++20 "$scratch/cpp/digit.cc" -Wl,--no-as-needed "${flags[@]}" -o "$scratch/digit"
expect_seven env LD_LIBRARY_PATH="${library%/*}" "$scratch/digit"
if nm --dynamic --defined-only --demangle "$library" | grep -vE 'forerun::| forerun_'; then
  echo "The library exports more than its API" >&2 && exit 1
fi
echo "find_package(forerun) and pkg-config work"
