find_library(FARMHASH_ARCHIVE libfarmhash.a REQUIRED)
find_library(UTF8PROC_ARCHIVE libutf8proc.a REQUIRED)
forerun_part(text LINK ${FARMHASH_ARCHIVE} ${UTF8PROC_ARCHIVE})
# So that the loop over ASCII letters is vectorised.
set_source_files_properties(unicode.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# Executables start sooner with the archive, which is not position-independent.
find_library(RE2_ARCHIVE libre2.a REQUIRED)
find_library(RE2_LIBRARY re2 REQUIRED)
target_link_libraries(forerun_engine INTERFACE
  "$<IF:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>,${RE2_ARCHIVE},${RE2_LIBRARY}>")
