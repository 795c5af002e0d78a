# Only the headers are needed to build. The driver is loaded when a model asks for it.
find_path(EGL_INCLUDE_DIR EGL/egl.h REQUIRED)
find_path(GLES_INCLUDE_DIR GLES3/gl31.h REQUIRED)
forerun_part(gl COLD)
target_include_directories(forerun_gl SYSTEM PRIVATE ${EGL_INCLUDE_DIR} ${GLES_INCLUDE_DIR})
target_compile_definitions(forerun_gl PRIVATE EGL_NO_X11)
