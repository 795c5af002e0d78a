# The library headers that most sources include are parsed once, which halves the time of a build.
# The parts that build graphs have a second set, with the headers of ours that nearly all of their
# sources include.
set(common_headers <algorithm> <array> <atomic> <cmath> <cstring> <filesystem> <functional> <map>
  <memory> <mutex> <numeric> <optional> <set> <span> <stdexcept> <string> <unordered_map>
  <unordered_set> <variant> <vector> <fmt/core.h>)

find_package(fmt REQUIRED)
file(CONFIGURE OUTPUT empty.cc CONTENT "")
add_library(precompiled_headers OBJECT ${PROJECT_BINARY_DIR}/empty.cc)
target_link_libraries(precompiled_headers PRIVATE fmt::fmt)
target_precompile_headers(precompiled_headers PRIVATE ${common_headers})

set(graph_headers graph/arithmetic.h graph/arrange.h graph/builder.h)
list(TRANSFORM graph_headers PREPEND ${PROJECT_SOURCE_DIR}/src/)
add_library(precompiled_graph_headers OBJECT ${PROJECT_BINARY_DIR}/empty.cc)
target_link_libraries(precompiled_graph_headers PRIVATE forerun_headers)
target_precompile_headers(precompiled_graph_headers PRIVATE ${common_headers} ${graph_headers})

function(reuse_precompiled_headers target)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  if(folder MATCHES "^(export|import|passes|text)")
    target_precompile_headers(${target} REUSE_FROM precompiled_graph_headers)
  elseif(folder STREQUAL "kernels")
    # They have flags of their own.
    target_precompile_headers(${target} PRIVATE ${common_headers})
  else()
    target_precompile_headers(${target} REUSE_FROM precompiled_headers)
  endif()
endfunction()
