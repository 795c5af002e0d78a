cmake_minimum_required(VERSION 3.25)
project(keep_above LANGUAGES CXX)

find_package(forerun REQUIRED)

add_library(keep_above MODULE keep_above.cc)
target_link_libraries(keep_above PRIVATE forerun::headers)
