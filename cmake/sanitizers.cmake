# Builds with Clang's sanitizers. They are made to compile quickly: only the kernels are optimised,
# and the headers that most sources include are precompiled.
set(FORERUN_SANITIZERS "" CACHE STRING "What to give to Clang's -fsanitize")

if(FORERUN_SANITIZERS)
  set(sanitize -fsanitize=${FORERUN_SANITIZERS} -fno-sanitize=vptr,function)
  add_compile_options(${sanitize} -fno-sanitize-recover=all -fno-sanitize-coverage=stack-depth
    -fsanitize-address-outline-instrumentation -gline-tables-only -D_GLIBCXX_ASSERTIONS -w)
  add_link_options(${sanitize})
  if(FORERUN_SANITIZERS STREQUAL thread)
    # Its operator new would displace the one with which a test counts allocations.
    add_link_options(-fno-sanitize-link-c++-runtime)
  endif()

  file(CONFIGURE OUTPUT empty.cc CONTENT "")
  add_library(precompiled_headers OBJECT ${PROJECT_BINARY_DIR}/empty.cc)
  target_include_directories(precompiled_headers PRIVATE include src)
  target_precompile_headers(precompiled_headers PRIVATE <algorithm> <cmath> <cstring> <functional>
    <map> <memory> <mutex> <numeric> <optional> <set> <span> <string> <unordered_map>
    <unordered_set> <variant> <vector> src/graph/builder.h)
endif()

function(reuse_precompiled_headers target)
  # The kernels have flags of their own, and the tensor API has names that the builder has too.
  if(FORERUN_SANITIZERS AND NOT target MATCHES "kernels|eager")
    target_precompile_headers(${target} REUSE_FROM precompiled_headers)
  endif()
endfunction()
