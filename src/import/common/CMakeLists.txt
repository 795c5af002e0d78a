forerun_part(import_common COLD)

# The tensor API has names that the precompiled builder has too.
set_source_files_properties(noise.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
