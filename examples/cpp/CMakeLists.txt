cmake_minimum_required(VERSION 3.25)
project(digit LANGUAGES CXX)

find_package(forerun REQUIRED)
add_executable(digit digit.cc)
target_link_libraries(digit PRIVATE forerun::forerun)
