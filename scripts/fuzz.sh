#!/usr/bin/env bash
# fuzz.sh SECONDS [TARGET...]: runs libFuzzer's targets side by side, and goes on after a finding.
# Logs, corpora and findings are kept in build/fuzz. To replay a finding:
#   FORERUN_FUZZ_TARGET=onnx build/sanitize/bin/fuzz FILE
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=$1
shift
(($#)) || set -- keras tensorflow tflite openvino onnx npy graph

# libhdf5 asks for whatever size a file states, and copes with not getting it.
export ASAN_OPTIONS=allocator_may_return_null=1
mkdir -p build/fuzz/findings
for target; do
  mkdir -p "build/fuzz/corpus/$target"
  FORERUN_FUZZ_TARGET=$target nice -n 2 build/sanitize/bin/fuzz -fork=1 -max_total_time="$seconds" \
    -ignore_crashes=1 -ignore_timeouts=1 -ignore_ooms=1 -timeout=60 -keep_seed=1 \
    -artifact_prefix="build/fuzz/findings/$target-" \
    "build/fuzz/corpus/$target" "build/seeds/$target" 2>"build/fuzz/$target.log" &
done
wait

for target; do
  echo "$target $(grep '^#[0-9]*: cov' "build/fuzz/$target.log" | tail -n 1)"
done
! find build/fuzz/findings -type f -not -name '*-slow-unit-*' | grep .
