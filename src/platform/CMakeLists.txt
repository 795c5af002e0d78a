forerun_part(platform LINK ${CMAKE_DL_LIBS})
