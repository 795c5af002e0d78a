# Builds with Clang's sanitizers. They are made to compile quickly: only the kernels are optimised.
set(FORERUN_SANITIZERS "" CACHE STRING "What to give to Clang's -fsanitize")
option(FORERUN_SANITIZE_SIMD "Also build the AVX2, AVX-512 and VNNI kernels under the sanitizers" OFF)

if(FORERUN_SANITIZERS)
  set(sanitize -fsanitize=${FORERUN_SANITIZERS} -fno-sanitize=vptr,function)
  add_compile_options(${sanitize} -fno-sanitize-recover=all -fno-sanitize-coverage=stack-depth
    -fsanitize-address-outline-instrumentation -gline-tables-only -D_GLIBCXX_ASSERTIONS -w)
  add_link_options(${sanitize})
  if(FORERUN_SANITIZERS MATCHES fuzzer)
    add_compile_definitions(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)  # Ignores HDF5's checksums.
  endif()
  if(FORERUN_SANITIZERS STREQUAL thread)
    # Its operator new would displace the one with which a test counts allocations.
    add_link_options(-fno-sanitize-link-c++-runtime)
  endif()
endif()
