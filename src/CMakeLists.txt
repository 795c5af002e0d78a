find_package(hwy REQUIRED)

add_library(forerun_headers INTERFACE)
target_include_directories(forerun_headers INTERFACE ${PROJECT_SOURCE_DIR}/include .)
target_link_libraries(forerun_headers INTERFACE fmt::fmt)

# Highway's headers, without its library. On x86 the lowest target is SSE4; on ARM the only one is
# NEON, as SVE forbids arrays of vectors.
add_library(forerun_simd INTERFACE)
target_include_directories(forerun_simd SYSTEM
  INTERFACE $<TARGET_PROPERTY:hwy::hwy,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(forerun_simd INTERFACE -fno-math-errno)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(forerun_simd INTERFACE -march=x86-64-v2)
  target_compile_definitions(forerun_simd INTERFACE HWY_DISABLE_PCLMUL_AES
    "HWY_DISABLED_TARGETS=~(HWY_SSE4|HWY_AVX2|HWY_AVX3)")
  if(FORERUN_SANITIZERS)
    target_compile_options(forerun_simd INTERFACE -O1)
    if(NOT FORERUN_SANITIZE_SIMD)
      # SSE4 alone, which compiles much sooner.
      target_compile_definitions(forerun_simd INTERFACE HWY_COMPILE_ONLY_STATIC)
    endif()
  endif()
else()
  target_compile_options(forerun_simd INTERFACE -fno-schedule-insns)
  target_compile_definitions(forerun_simd INTERFACE HWY_COMPILE_ONLY_STATIC)
endif()

# The whole engine with its internals visible, for the command, the Python module and the tests.
add_library(forerun_engine STATIC)
target_link_libraries(forerun_engine PUBLIC forerun_headers)
if(FORERUN_SANITIZERS)
  # They switch on the assertions of Highway, which report through its library.
  target_link_libraries(forerun_engine PRIVATE hwy::hwy)
endif()

file(GLOB_RECURSE parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH folder)
  if(NOT folder STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    add_subdirectory(${folder})
  endif()
endforeach()

if(FORERUN_SANITIZERS)
  # Recent Clang mangles this name otherwise than the GCC that built the system's {fmt}.
  file(CONFIGURE OUTPUT fmt_instance.cc CONTENT "#include <fmt/format.h>
template void fmt::detail::vformat_to(buffer<char>&, string_view, format_args, locale_ref);\n")
  target_sources(forerun_engine PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/fmt_instance.cc)
endif()
