add_executable(forerun_peak peak.cc)
target_compile_options(forerun_peak PRIVATE -march=native -O3 -ffp-contract=fast)

add_executable(forerun_arrays EXCLUDE_FROM_ALL arrays.cc)
target_link_libraries(forerun_arrays PRIVATE forerun_engine)

add_executable(forerun_dispatch EXCLUDE_FROM_ALL dispatch.cc)
target_link_libraries(forerun_dispatch PRIVATE forerun_engine)
