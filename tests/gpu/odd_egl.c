// The system's EGL, but for one thing that the specifications allow a driver. ODDITY names it.

#include <EGL/egl.h>
#include <GLES3/gl31.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define SYSTEM(name) ((__typeof__(name)*)dlsym(dlopen(SYSTEM_EGL, RTLD_NOW), #name))
#define DRIVER(name) ((__typeof__(name)*)SYSTEM(eglGetProcAddress)(#name))

static int is(const char* oddity) { return strcmp(getenv("ODDITY"), oddity) == 0; }

static int unmappings = 0, error_flags = 0;

static GLboolean unmap(GLenum target) {
  const int is_first = unmappings++ == 0;
  if (is_first && is("two errors")) error_flags = 2;
  return DRIVER(glUnmapBuffer)(target) && !(is_first && is("lost memory"));
}

static GLenum get_error(void) {
  if (error_flags == 0) return DRIVER(glGetError)();
  return --error_flags == 0 ? GL_INVALID_OPERATION : GL_OUT_OF_MEMORY;
}

static const GLubyte* get_string(GLenum name) {
  return is("no strings") ? NULL : DRIVER(glGetString)(name);
}

__eglMustCastToProperFunctionPointerType eglGetProcAddress(const char* name) {
  typedef __eglMustCastToProperFunctionPointerType Address;
  if (strcmp(name, "glUnmapBuffer") == 0) return (Address)unmap;
  if (strcmp(name, "glGetError") == 0) return (Address)get_error;
  if (strcmp(name, "glGetString") == 0) return (Address)get_string;
  if (strcmp(name, "eglQueryDevicesEXT") == 0 && is("no list of devices")) return NULL;
  return SYSTEM(eglGetProcAddress)(name);
}

EGLContext eglCreateContext(EGLDisplay display, EGLConfig config, EGLContext shared,
                            const EGLint* attributes) {
  if (config == NULL && is("needs a configuration")) return EGL_NO_CONTEXT;
  return SYSTEM(eglCreateContext)(display, config, shared, attributes);
}

const char* eglQueryString(EGLDisplay display, EGLint name) {
  if (display == EGL_NO_DISPLAY && name == EGL_EXTENSIONS && is("no list of devices")) {
    return "EGL_EXT_client_extensions EGL_EXT_device_query EGL_EXT_platform_base "
           "EGL_EXT_platform_device EGL_MESA_platform_surfaceless";
  }
  return SYSTEM(eglQueryString)(display, name);
}

EGLBoolean eglInitialize(EGLDisplay display, EGLint* major, EGLint* minor) {
  return SYSTEM(eglInitialize)(display, major, minor);
}

EGLBoolean eglChooseConfig(EGLDisplay display, const EGLint* wanted, EGLConfig* configs,
                           EGLint room, EGLint* count) {
  return SYSTEM(eglChooseConfig)(display, wanted, configs, room, count);
}

EGLBoolean eglMakeCurrent(EGLDisplay display, EGLSurface draw, EGLSurface read,
                          EGLContext context) {
  return SYSTEM(eglMakeCurrent)(display, draw, read, context);
}
