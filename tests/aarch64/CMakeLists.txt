# The tests that reach the NEON kernels, cross-compiled and run under qemu-user: `make test-aarch64`.
# It is a project of its own, as it leaves out all that needs a library built for ARM.
cmake_minimum_required(VERSION 3.25)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
project(forerun_aarch64 LANGUAGES CXX)

set(root ${CMAKE_CURRENT_SOURCE_DIR}/../..)
set(googletest /usr/src/googletest/googletest)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
include_directories(${root}/include ${root}/src ${root}/tests ${googletest})

# As in the release build. The rest is not optimised, so that it builds sooner.
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS ${root}/src/kernels/*.cc)
add_library(kernels STATIC ${kernels})
target_compile_options(kernels PRIVATE -O2 -fno-math-errno -fno-schedule-insns)
target_compile_definitions(kernels PRIVATE NDEBUG HWY_COMPILE_ONLY_STATIC)

set(folders backends/cpu core graph passes)
list(TRANSFORM folders REPLACE ".+" "${root}/src/\\0/*.cc")
set(stages devices gpu/partition pieces stages/decoding stages/executable stages/hosted
  stages/segment version)
list(TRANSFORM stages REPLACE ".+" "${root}/src/runtime/\\0.cc")
file(GLOB_RECURSE engine CONFIGURE_DEPENDS ${folders})
file(GLOB backends CONFIGURE_DEPENDS ${root}/src/backends/*.cc ${root}/src/platform/*.cc)
add_library(engine OBJECT ${engine} ${stages} ${backends})
target_precompile_headers(engine PRIVATE <algorithm> <cmath> ${root}/src/graph/builder.h)
# It uses the tensor library, whose `apply` is not the builder's.
set_source_files_properties(${root}/src/runtime/stages/hosted.cc
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
target_compile_definitions(engine PRIVATE FORERUN_VERSION="")

file(GLOB tests CONFIGURE_DEPENDS ${root}/src/eager/*.cc ${root}/tests/eager/*.cc
  ${root}/tests/kernels/*.cc ${root}/tests/ops/*.cc ${root}/tests/support/*.cc)
list(FILTER tests EXCLUDE REGEX views_test)  # It writes .npy files, which needs libzip.
add_executable(tests ${tests} fmt.cc no_gpu.cc
  ${googletest}/src/gtest-all.cc ${googletest}/src/gtest_main.cc)
target_precompile_headers(tests PRIVATE ${root}/tests/support/tensors.h)
target_link_libraries(tests PRIVATE engine kernels -static)
