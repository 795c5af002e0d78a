find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
# Debian's CMake package for libzip demands its command-line tools, so pkg-config finds it instead.
find_package(PkgConfig REQUIRED)
pkg_check_modules(io_libraries REQUIRED IMPORTED_TARGET GLOBAL libexif libzip)
forerun_part(io COLD LINK JPEG::JPEG PNG::PNG ZLIB::ZLIB PkgConfig::io_libraries)
