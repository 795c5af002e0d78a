find_package(nlohmann_json REQUIRED)
find_path(CLI11_INCLUDE_DIR CLI/CLI.hpp REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(forerun_cli ${sources})
set_target_properties(forerun_cli PROPERTIES OUTPUT_NAME forerun)
target_include_directories(forerun_cli SYSTEM PRIVATE ${CLI11_INCLUDE_DIR})
target_compile_options(forerun_cli PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(forerun_cli PRIVATE forerun_engine nlohmann_json::nlohmann_json)
# These two are nearly all library templates that run once. Unoptimised, they build in half the time.
set_source_files_properties(options.cc json.cc PROPERTIES COMPILE_OPTIONS -O0)
