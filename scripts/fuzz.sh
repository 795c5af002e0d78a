#!/usr/bin/env bash
# fuzz.sh SECONDS [TARGET...]: runs each of libFuzzer's targets for so long, one for each core at a
# time, and goes on after a finding. Logs, corpora and findings are kept in build/fuzz. To replay one:
#   FORERUN_FUZZ_TARGET=onnx build/sanitize/bin/fuzz FILE
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=$1
shift
(($#)) || set -- $(ls build/seeds)

# Recording where each block was allocated is left to the replay.
export ASAN_OPTIONS=malloc_context_size=0

fuzz() {
  local target=$1 end=$((SECONDS + $2)) log=build/fuzz/$1.log
  local TIMEFORMAT="$target: %0R s, %0U + %0S s of CPU time"
  mkdir -p "build/fuzz/corpus/$target"
  rm -f "$log"
  time while ((SECONDS < end)); do
    FORERUN_FUZZ_TARGET=$target "build/fuzz/fuzz-$target" -max_total_time=$((end - SECONDS)) \
      -timeout=60 -keep_seed=1 -reduce_inputs=0 -mutate_depth=3 -print_funcs=0 -print_final_stats=1 \
      -artifact_prefix="build/fuzz/findings/$target-" \
      "build/fuzz/corpus/$target" "build/seeds/$target" 2>>"$log" || true
  done
  awk -v name="$target" '/number_of_executed_units/ { n += $2 } END { print name ": " n " executions" }' "$log"
}

mkdir -p build/fuzz/findings
for target; do
  while (($(jobs -r | wc -l) >= $(nproc))); do wait -n; done
  cp build/sanitize/bin/fuzz "build/fuzz/fuzz-$target" # So that a rebuild does not disturb it.
  fuzz "$target" "$seconds" &
done
wait
! find build/fuzz/findings -type f -not -name '*-slow-unit-*' | grep .
