find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(io_libraries REQUIRED IMPORTED_TARGET GLOBAL libexif)
forerun_part(io COLD LINK JPEG::JPEG PNG::PNG ZLIB::ZLIB PkgConfig::io_libraries)

find_package(HDF5 REQUIRED COMPONENTS C)
# These go through every object of a file.
set_source_files_properties(hdf5/classic.cc hdf5/strings.cc
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
target_include_directories(forerun_io SYSTEM PRIVATE ${HDF5_C_INCLUDE_DIRS})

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
