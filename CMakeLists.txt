cmake_minimum_required(VERSION 3.25)
project(forerun VERSION 0.1.0 LANGUAGES C CXX)

option(FORERUN_TESTS "Build the C++ tests" OFF)
option(FORERUN_PYTHON "Build the Python package" ${FORERUN_TESTS})

include(cmake/compiler.cmake)
include(cmake/parts.cmake)

add_subdirectory(src)
include(cmake/install.cmake)
if(FORERUN_PYTHON)
  add_subdirectory(python)
endif()
if(FORERUN_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
