# The library headers that most sources include are parsed once, which halves the time of a build.
# None of the project's own is among them, so a change to one rebuilds only what includes it.
set(common_headers <algorithm> <array> <atomic> <cmath> <cstring> <filesystem> <functional> <map>
  <memory> <mutex> <numeric> <optional> <set> <span> <stdexcept> <string> <unordered_map>
  <unordered_set> <variant> <vector> <fmt/core.h>)

find_package(fmt REQUIRED)
file(CONFIGURE OUTPUT empty.cc CONTENT "")
add_library(precompiled_headers OBJECT ${PROJECT_BINARY_DIR}/empty.cc)
target_link_libraries(precompiled_headers PRIVATE fmt::fmt)
target_precompile_headers(precompiled_headers PRIVATE ${common_headers})

function(reuse_precompiled_headers target)
  # The kernels have flags of their own.
  if(NOT target MATCHES "kernels")
    target_precompile_headers(${target} REUSE_FROM precompiled_headers)
  endif()
endfunction()
