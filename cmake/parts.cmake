# forerun_part(NAME [COLD] [SHALLOW] [LINK libraries...])
#
# Makes the object library forerun_NAME from the sources in this folder and, unless SHALLOW, below
# it, and adds it to `forerun_engine`.
# COLD marks code that runs once a load, which is optimised less so that it builds sooner.
function(forerun_part name)
  cmake_parse_arguments(PARSE_ARGV 1 part "COLD;SHALLOW" "" "LINK")
  if(part_SHALLOW)
    file(GLOB sources CONFIGURE_DEPENDS *.cc)
  else()
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  endif()
  add_library(forerun_${name} OBJECT ${sources})
  target_link_libraries(forerun_${name} PRIVATE forerun_headers ${part_LINK})
  if(part_COLD)
    target_compile_options(forerun_${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()
  reuse_precompiled_headers(forerun_${name})
  target_link_libraries(forerun_engine PRIVATE forerun_${name})
endfunction()
