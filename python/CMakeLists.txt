if(NOT SKBUILD)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python CACHE FILEPATH
    "The Python to build for. It needs NumPy and nanobind.")
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
if(NOT nanobind_DIR)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(nanobind CONFIG REQUIRED)

file(GLOB bindings CONFIGURE_DEPENDS *.cc)
nanobind_add_module(forerun_python NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE ${bindings})
compile_by_folder(forerun_python)
target_link_libraries(forerun_python PRIVATE forerun_engine Python::NumPy)
# The module exports nothing but its entry point, so it cannot clash with another in the process.
target_link_options(forerun_python PRIVATE LINKER:--exclude-libs,ALL)

# With this folder on PYTHONPATH, the package is imported from the build tree.
set(package ${CMAKE_CURRENT_BINARY_DIR}/forerun)
set_target_properties(forerun_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS forerun/*.py forerun/*.pyi forerun/py.typed)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS forerun_python LIBRARY DESTINATION forerun COMPONENT wheel)
  install(TARGETS forerun_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
  file(GLOB binding_notices ${NB_DIR}/../nanobind-*.dist-info/licenses/LICENSE)
  # The notice of the hash table inside nanobind is the comment that opens its header.
  file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h robin_map)
  string(REGEX REPLACE "\\*/.*" "*/\n" robin_map "${robin_map}")
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/robin-map "${robin_map}")
  list(APPEND binding_notices ${CMAKE_CURRENT_BINARY_DIR}/robin-map)
  install_notices(${SKBUILD_METADATA_DIR}/licenses wheel
    $<TARGET_FILE:forerun_cli> $<TARGET_FILE:forerun_python> ${binding_notices})
endif()
