find_package(Boost 1.74 CONFIG REQUIRED)
find_package(nlohmann_json REQUIRED)

# Only the command links it.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(forerun_serve OBJECT ${sources})
target_link_libraries(forerun_serve PRIVATE
  forerun_headers Boost::headers nlohmann_json::nlohmann_json)
target_compile_options(forerun_serve PRIVATE $<$<CONFIG:Release>:-O1>)
compile_by_folder(forerun_serve)
