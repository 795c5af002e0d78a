forerun_part(keras COLD)
# These go through every byte of the architecture.
set_source_files_properties(config.cc config_parser.cc
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
