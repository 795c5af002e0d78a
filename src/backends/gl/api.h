// The functions of EGL and OpenGL ES that the back end calls.
#pragma once

#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl31.h>

#include "platform/shared_library.h"

namespace forerun::gl {

struct Api {
  // Throws a device error where there is no EGL.
  static const Api& get();

  // For `Symbol`.
  void* find(const char* name) const;

  // glGetString. Throws a device error where that fails.
  std::string_view text(GLenum name) const;
  // One of the errors since the last call, all of which are cleared.
  GLenum take_error() const;

  SharedLibrary library{"libEGL.so.1", "EGL"};
  Symbol<decltype(eglGetProcAddress)> address_of{library, "eglGetProcAddress"};
  Symbol<decltype(eglQueryString)> query_string{library, "eglQueryString"};
  Symbol<decltype(eglInitialize)> initialize{library, "eglInitialize"};
  Symbol<decltype(eglChooseConfig)> choose_config{library, "eglChooseConfig"};
  Symbol<decltype(eglCreateContext)> create_context{library, "eglCreateContext"};
  Symbol<decltype(eglMakeCurrent)> make_current{library, "eglMakeCurrent"};

  Symbol<decltype(glGetError)> get_error{*this, "glGetError"};
  Symbol<decltype(glGetString)> get_string{*this, "glGetString"};
  Symbol<decltype(glGetInteger64v)> get_integer64{*this, "glGetInteger64v"};
  Symbol<decltype(glGetIntegeri_v)> get_indexed_integer{*this, "glGetIntegeri_v"};
  Symbol<decltype(glFinish)> finish{*this, "glFinish"};

  Symbol<decltype(glGenBuffers)> make_buffers{*this, "glGenBuffers"};
  Symbol<decltype(glDeleteBuffers)> delete_buffers{*this, "glDeleteBuffers"};
  Symbol<decltype(glBindBuffer)> bind_buffer{*this, "glBindBuffer"};
  Symbol<decltype(glBindBufferRange)> bind_range{*this, "glBindBufferRange"};
  Symbol<decltype(glBufferData)> allocate{*this, "glBufferData"};
  Symbol<decltype(glBufferSubData)> write{*this, "glBufferSubData"};
  Symbol<decltype(glCopyBufferSubData)> copy{*this, "glCopyBufferSubData"};
  Symbol<decltype(glMapBufferRange)> map{*this, "glMapBufferRange"};
  Symbol<decltype(glUnmapBuffer)> unmap{*this, "glUnmapBuffer"};

  Symbol<decltype(glCreateShaderProgramv)> make_program{*this, "glCreateShaderProgramv"};
  Symbol<decltype(glDeleteProgram)> delete_program{*this, "glDeleteProgram"};
  Symbol<decltype(glGetProgramiv)> get_program{*this, "glGetProgramiv"};
  Symbol<decltype(glGetProgramInfoLog)> get_log{*this, "glGetProgramInfoLog"};
  Symbol<decltype(glGetUniformLocation)> find_uniform{*this, "glGetUniformLocation"};
  Symbol<decltype(glUseProgram)> use_program{*this, "glUseProgram"};
  Symbol<decltype(glUniform1i)> set_integer{*this, "glUniform1i"};
  Symbol<decltype(glUniform4iv)> set_quads{*this, "glUniform4iv"};
  Symbol<decltype(glDispatchCompute)> dispatch{*this, "glDispatchCompute"};
  Symbol<decltype(glMemoryBarrier)> barrier{*this, "glMemoryBarrier"};
};

}  // namespace forerun::gl
