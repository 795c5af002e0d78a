find_program(FLATC flatc REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

forerun_part(tflite COLD)
foreach(name schema metadata)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${name}_generated.h)
  add_custom_command(OUTPUT ${generated} DEPENDS ${name}.fbs
    COMMAND ${FLATC} --cpp --scoped-enums --warnings-as-errors -o ${CMAKE_CURRENT_BINARY_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/${name}.fbs)
  target_sources(forerun_tflite PRIVATE ${generated})
endforeach()
target_include_directories(forerun_tflite SYSTEM
  PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${FLATBUFFERS_INCLUDE_DIR})
# The one thing that would need FlatBuffers' library is a locale for parsing numbers from text.
target_compile_definitions(forerun_tflite PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)
