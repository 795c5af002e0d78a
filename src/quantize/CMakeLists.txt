forerun_part(quantize)
# Tensor's `apply` cannot be in one unit with the builder's.
set_source_files_properties(samples.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
