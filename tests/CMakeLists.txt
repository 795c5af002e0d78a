find_package(GTest REQUIRED)

# Tests build quickly rather than run quickly.
add_compile_options($<$<CONFIG:Release>:-O0>)

file(GLOB support CONFIGURE_DEPENDS support/*.cc)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC forerun_engine GTest::gtest_main)
target_precompile_headers(test_support PRIVATE ${common_headers} <random> <gtest/gtest.h>)

# The tests of these folders reach the SIMD kernels, and run once for each instruction set. A cap
# above what the machine has changes nothing.
set(simd_folders eager kernels ops)
set(instruction_sets neon)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(instruction_sets sse4)
  if(NOT FORERUN_SANITIZERS OR FORERUN_SANITIZE_SIMD)
    list(APPEND instruction_sets avx2 avx512)
  endif()
endif()

# Each folder with C++ tests makes one executable, tests_FOLDER.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cc)
list(TRANSFORM folders REPLACE /.* "")
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(tests_${folder} ${sources})
  target_link_libraries(tests_${folder} PRIVATE test_support)
  target_precompile_headers(tests_${folder} REUSE_FROM test_support)
  # The header was compiled for a library, and does not fit -fPIE.
  set_target_properties(tests_${folder} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(tests_${folder} PRIVATE -fPIC)
  if(folder IN_LIST simd_folders)
    foreach(isa IN LISTS instruction_sets)
      add_test(NAME ${folder}.${isa} COMMAND tests_${folder})
      set_tests_properties(${folder}.${isa} PROPERTIES ENVIRONMENT FORERUN_ISA=${isa})
    endforeach()
  else()
    add_test(NAME ${folder} COMMAND tests_${folder} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endforeach()

add_executable(example_classify ${PROJECT_SOURCE_DIR}/examples/tensor/classify.cc)
target_link_libraries(example_classify PRIVATE forerun_engine)
add_test(NAME example.tensor COMMAND example_classify digits.h5 images.npy
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/examples/digits)
set_tests_properties(example.tensor PROPERTIES PASS_REGULAR_EXPRESSION "1 7 4 6 3 1 3 9 1 7")

# The integer kernels again, as on a CPU that lacks the instructions for products of bytes.
foreach(isa IN LISTS instruction_sets)
  add_test(NAME integer.${isa}.baseline COMMAND tests_ops --gtest_filter=Compressed.*:Integer.*)
  set_tests_properties(integer.${isa}.baseline
    PROPERTIES ENVIRONMENT "FORERUN_ISA=${isa};FORERUN_BASELINE=1")
endforeach()

# The ops again, with their work split as on large machines.
foreach(threads 16 64)
  add_test(NAME ops.threads${threads} COMMAND tests_ops)
  set_tests_properties(ops.threads${threads}
    PROPERTIES ENVIRONMENT "FORERUN_TEST_THREADS=${threads};FORERUN_TEST_THINNING=4")
endforeach()

# On their own, so that CTest lists them as skipped on a CPU that lacks bfloat16.
add_test(NAME ops.half COMMAND tests_ops --gtest_filter=HalfPrecision.*)
set_tests_properties(ops.half PROPERTIES SKIP_REGULAR_EXPRESSION "\\[  PASSED  \\] 0 tests")

add_subdirectory(extensions)
add_subdirectory(fuzz)

# The manual's C++ example, through the shared library.
add_executable(example_digit ${PROJECT_SOURCE_DIR}/examples/cpp/digit.cc)
target_link_libraries(example_digit PRIVATE forerun::forerun)
add_test(NAME example.digit COMMAND example_digit
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/examples/digits)
set_tests_properties(example.digit PROPERTIES PASS_REGULAR_EXPRESSION "^7 7 labels.txt: ")
target_compile_definitions(tests_gpu PRIVATE EGL_NO_X11 $<$<TARGET_EXISTS:forerun_cuda>:FORERUN_HAS_CUDA>)

# A stand-in for libEGL.so.1, which test_gl_drivers.py puts before the real one.
add_library(odd_egl MODULE gpu/odd_egl.c)
target_compile_definitions(odd_egl PRIVATE EGL_NO_X11
  SYSTEM_EGL="/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/libEGL.so.1")

# The ops run again on OpenGL ES, which is llvmpipe where there is no GPU. Nearly all of its time
# goes into compiling shaders, so it gets a share of the cases and is told not to optimise.
add_test(NAME ops.gl COMMAND tests_ops
  --gtest_filter=-ZeroSkipping.*:PairedProducts.*:*OnLargerLayers:*OnLongWindows:Integer.*Convolutions:Integer.Residuals*:Integer.Chains*)
set_tests_properties(ops.gl gpu PROPERTIES
  ENVIRONMENT "FORERUN_TEST_DEVICE=gl;FORERUN_TEST_THINNING=12;GALLIVM_PERF=nopt;XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache")
