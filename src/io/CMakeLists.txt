find_package(PkgConfig REQUIRED)
find_package(ZLIB REQUIRED)
# Debian's CMake package for libzip demands its command-line tools, so pkg-config finds it instead.
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET GLOBAL libzip)
forerun_part(io COLD LINK PkgConfig::libzip ZLIB::ZLIB)
