find_package(HDF5 REQUIRED COMPONENTS C)

forerun_part(keras COLD FOLDERS layers)
# These go through every byte of the architecture, and every object of the file.
set_source_files_properties(config.cc config_parser.cc hdf5_classic.cc hdf5_strings.cc
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
target_include_directories(forerun_keras SYSTEM PRIVATE ${HDF5_C_INCLUDE_DIRS})

# The shared libhdf5 brings in libcurl and takes milliseconds to start, so executables get the
# archive where there is one. It is not position-independent, and cannot go into a shared object.
list(GET HDF5_C_LIBRARIES 0 hdf5_shared)
cmake_path(GET hdf5_shared PARENT_PATH hdf5_folder)
find_library(HDF5_ARCHIVE libhdf5.a HINTS ${hdf5_folder})
set(hdf5_for_executables ${hdf5_shared})
if(HDF5_ARCHIVE)
  set(hdf5_for_executables ${HDF5_ARCHIVE} ${HDF5_C_LIBRARIES})
  list(FILTER hdf5_for_executables EXCLUDE REGEX "lib(hdf5[^/]*\\.so|curl|crypto)")
endif()
set(is_executable "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>")
target_link_libraries(forerun_engine
  INTERFACE "$<IF:${is_executable},${hdf5_for_executables},${hdf5_shared}>")
