# The readers that only the command has.
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(sound_codecs REQUIRED IMPORTED_TARGET samplerate sndfile)
set(readers cli/inputs/cells cli/inputs/numerals cli/inputs/sheet cli/inputs/sound cli/inputs/table
  cli/inputs/text cli/terminal serve/message serve/requests serve/responses)
list(TRANSFORM readers REPLACE .+ ${PROJECT_SOURCE_DIR}/src/\\0.cc)

add_library(fuzz_exercise OBJECT exercise.cc input_files.cc ${readers})
target_compile_definitions(fuzz_exercise
  PRIVATE FORERUN_DIGITS="${PROJECT_SOURCE_DIR}/examples/digits/digits.h5")
target_link_libraries(fuzz_exercise
  PUBLIC test_support nlohmann_json::nlohmann_json PkgConfig::sound_codecs ${CSV_LIBRARY})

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
