forerun_part(gpu COLD LINK ${CMAKE_DL_LIBS})
