find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
find_package(PkgConfig REQUIRED)
find_path(CLI11_INCLUDE_DIR CLI/CLI.hpp REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
# Only the command reads these formats, so that the library stays small.
pkg_check_modules(codecs REQUIRED IMPORTED_TARGET
  libtiff-4 libwebp libwebpdemux samplerate sndfile stb)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_executable(forerun_cli ${sources})
set_target_properties(forerun_cli PROPERTIES OUTPUT_NAME forerun)
target_include_directories(forerun_cli SYSTEM PRIVATE ${CLI11_INCLUDE_DIR})
target_compile_options(forerun_cli PRIVATE $<$<CONFIG:Release>:-O1>)
compile_by_folder(forerun_cli)
target_link_libraries(forerun_cli PRIVATE
  forerun_serve forerun_engine nlohmann_json::nlohmann_json PNG::PNG PkgConfig::codecs ${CSV_LIBRARY})
# These two are nearly all library templates that run once. Unoptimised, they build in half the time.
set_source_files_properties(options.cc json.cc PROPERTIES COMPILE_OPTIONS -O0)
