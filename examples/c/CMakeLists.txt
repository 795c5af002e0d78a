cmake_minimum_required(VERSION 3.25)
project(digit LANGUAGES C)

find_package(forerun REQUIRED)
add_executable(digit digit.c)
target_link_libraries(digit PRIVATE forerun::forerun)

add_executable(digit_static digit.c)
target_link_libraries(digit_static PRIVATE forerun::static)
