add_library(fuzz_exercise OBJECT exercise.cc)
target_link_libraries(fuzz_exercise PUBLIC test_support)

# Compiled in every build, so that it does not rot, and linked where there is a libFuzzer.
add_library(fuzz_entry OBJECT fuzz.cc)
target_link_libraries(fuzz_entry PUBLIC test_support)

if(FORERUN_SANITIZERS MATCHES fuzzer)
  add_executable(fuzz)
  target_link_libraries(fuzz PRIVATE fuzz_entry fuzz_exercise)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer
    LINKER:--wrap=__sanitizer_cov_trace_const_cmp8)
elseif(NOT FORERUN_SANITIZERS)
  add_executable(damage damage.cc)
  target_link_libraries(damage PRIVATE fuzz_exercise)
endif()
