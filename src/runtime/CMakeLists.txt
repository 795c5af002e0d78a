forerun_part(runtime)
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS FORERUN_VERSION="${PROJECT_VERSION}")
# Tensor's `apply` cannot be in one unit with the builder's.
set_source_files_properties(stages/hosted.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
