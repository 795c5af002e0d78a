find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(io_libraries REQUIRED IMPORTED_TARGET GLOBAL libexif)
forerun_part(io COLD LINK JPEG::JPEG PNG::PNG ZLIB::ZLIB PkgConfig::io_libraries)

find_library(SZIP_LIBRARY sz REQUIRED)
target_link_libraries(forerun_io PRIVATE ${SZIP_LIBRARY})
# These go through every object of a file, or every byte of a chunk.
set_source_files_properties(hdf5/cursor.cc hdf5/filters.cc hdf5/header.cc
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
