option(FORERUN_UNITY "Compile the sources of each folder together" ON)

# Most of the time for a source goes into templates that its neighbours use too. A source with
# options of its own is still compiled alone.
function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${FORERUN_UNITY} UNITY_BUILD_MODE GROUP)
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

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
  if(name STREQUAL kernels)
    # They have flags of their own, and Highway includes a source again for each instruction set.
    target_precompile_headers(forerun_${name} PRIVATE ${common_headers})
  else()
    target_precompile_headers(forerun_${name} REUSE_FROM precompiled_headers)
    compile_by_folder(forerun_${name})
  endif()
  target_link_libraries(forerun_engine PRIVATE forerun_${name})
endfunction()
