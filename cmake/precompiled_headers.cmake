# The library headers that most sources include are parsed once.
set(common_headers <algorithm> <array> <atomic> <cmath> <cstring> <filesystem> <functional> <map>
  <memory> <mutex> <numeric> <optional> <set> <span> <stdexcept> <string> <unordered_map>
  <unordered_set> <variant> <vector> <fmt/core.h>)

find_package(fmt REQUIRED)
file(CONFIGURE OUTPUT empty.cc CONTENT "")
add_library(precompiled_headers OBJECT ${PROJECT_BINARY_DIR}/empty.cc)
target_link_libraries(precompiled_headers PRIVATE fmt::fmt)
target_precompile_headers(precompiled_headers PRIVATE ${common_headers})
