forerun_part(runtime)
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS FORERUN_VERSION="${PROJECT_VERSION}")
