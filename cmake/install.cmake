# The shared and the static library, and what `cmake --install` puts beside them.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The headers alone, which is all that an extension needs.
add_library(forerun_public_headers INTERFACE)
set_target_properties(forerun_public_headers PROPERTIES EXPORT_NAME headers)
target_compile_features(forerun_public_headers INTERFACE cxx_std_20)
target_include_directories(forerun_public_headers INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

add_library(forerun SHARED include/forerun/forerun.h)
add_library(forerun::forerun ALIAS forerun)
target_link_libraries(forerun
  PUBLIC forerun_public_headers PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,forerun_engine>)
target_link_options(forerun PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map LINKER:--no-undefined
  $<$<CONFIG:Release>:LINKER:--strip-all>)  # The names of its internals are a sixth of it.
set_target_properties(forerun PROPERTIES
  LINKER_LANGUAGE CXX
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# The engine's own archive is the static library. A program that links it needs these too.
set_target_properties(forerun_engine PROPERTIES OUTPUT_NAME forerun)
set(static_needs -lexif -lfarmhash -lfmt -ljpeg -lpng -lpugixml -lre2 -lsz -lutf8proc -lz
  -lstdc++ -lm -pthread)
install(FILES $<TARGET_FILE:forerun_engine> TYPE LIB)

install(TARGETS forerun forerun_public_headers EXPORT forerun)
install(TARGETS forerun_cli)
install(DIRECTORY include/forerun TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

# install_notices(FOLDER COMPONENT FILE...) installs THIRD_PARTY.md with the notices for some files.
function(install_notices folder component)
  set(notices ${PROJECT_BINARY_DIR}/notices/THIRD_PARTY.md)
  list(JOIN ARGN "\" \"" files)
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
    \"${PROJECT_SOURCE_DIR}/scripts/collect_notices.sh\" \"${notices}\" \"${files}\")"
    COMPONENT ${component})
  install(FILES ${notices} DESTINATION ${folder} COMPONENT ${component})
endfunction()
install_notices(${CMAKE_INSTALL_DOCDIR} Unspecified $<TARGET_FILE:forerun_cli> $<TARGET_FILE:forerun>)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/forerun)
install(EXPORT forerun NAMESPACE forerun:: FILE forerun-targets.cmake DESTINATION ${package_folder})
configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/forerun-config.cmake.in forerun-config.cmake
  INSTALL_DESTINATION ${package_folder} PATH_VARS CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(forerun-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/forerun-config.cmake
  ${PROJECT_BINARY_DIR}/forerun-config-version.cmake DESTINATION ${package_folder})

# Its paths are relative to itself, so that it holds for any prefix.
file(RELATIVE_PATH pkgconfig_to_include
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN static_needs " " static_flags)
configure_file(${CMAKE_CURRENT_LIST_DIR}/forerun.pc.in forerun.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/forerun.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
