#include "backends/gl/context.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <utility>

#include "core/fail.h"

namespace forerun::gl {
namespace {

// Waking a thread takes as long as a small model runs, so a waiter stays awake for a moment.
template <class T>
void wait_while(const std::atomic<T>& value, T old) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (value == old && std::chrono::steady_clock::now() < end) std::this_thread::yield();
  value.wait(old);
}

// Each device's own display. Drivers that cannot list devices have the one without a surface.
std::vector<EGLDisplay> list_displays() {
  const Api& api = Api::get();
  const char* listed = api.query_string(EGL_NO_DISPLAY, EGL_EXTENSIONS);
  const std::string_view extensions = listed != nullptr ? listed : "";
  const auto has = [&](const char* name) {
    return extensions.find(name) != std::string_view::npos;
  };
  if (!has("EGL_EXT_platform_base")) return {};
  const Symbol<std::remove_pointer_t<PFNEGLGETPLATFORMDISPLAYEXTPROC>> display_of{
      api, "eglGetPlatformDisplayEXT"};
  // Opening a device and listing the devices are different extensions.
  if (!has("EGL_EXT_platform_device") ||
      !(has("EGL_EXT_device_base") || has("EGL_EXT_device_enumeration"))) {
    return {display_of(EGL_PLATFORM_SURFACELESS_MESA, nullptr, nullptr)};
  }
  const Symbol<std::remove_pointer_t<PFNEGLQUERYDEVICESEXTPROC>> query_devices{
      api, "eglQueryDevicesEXT"};
  std::array<EGLDeviceEXT, 32> devices{};
  EGLint count = 0;
  query_devices(devices.size(), devices.data(), &count);
  std::vector<EGLDisplay> displays;
  for (int index = 0; index < count; ++index) {
    displays.push_back(display_of(EGL_PLATFORM_DEVICE_EXT, devices[index], nullptr));
  }
  return displays;
}

// Only drivers with EGL_KHR_no_config_context make a context without a configuration.
EGLContext create_context(EGLDisplay display) {
  const Api& api = Api::get();
  constexpr EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 1,
                                EGL_NONE};
  constexpr EGLint wanted[] = {EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT, EGL_SURFACE_TYPE, 0,
                               EGL_NONE};
  if (api.initialize(display, nullptr, nullptr) != EGL_TRUE) return EGL_NO_CONTEXT;
  EGLConfig config = EGL_NO_CONFIG_KHR;
  if (EGLContext bare = api.create_context(display, config, EGL_NO_CONTEXT, version)) return bare;
  EGLint count = 0;
  api.choose_config(display, wanted, &config, 1, &count);
  return count == 1 ? api.create_context(display, config, EGL_NO_CONTEXT, version) : EGL_NO_CONTEXT;
}

}  // namespace

const Api& Api::get() {
  static const Api* const api = new Api;
  return *api;
}

void* Api::find(const char* name) const {
  const auto address = address_of(name);
  if (address == nullptr)
    fail(Error::Kind::device, "the OpenGL driver is too old: it lacks {}", name);
  return reinterpret_cast<void*>(address);
}

std::string_view Api::text(GLenum name) const {
  const GLubyte* found = get_string(name);
  if (found == nullptr) fail(Error::Kind::device, "the OpenGL driver does not describe itself");
  return reinterpret_cast<const char*>(found);
}

// A driver may keep a flag for each kind of error, and hands them out one at a time.
GLenum Api::take_error() const {
  constexpr int most_flags = 8;
  const GLenum first = get_error();
  for (int flag = 1; first != GL_NO_ERROR && flag < most_flags; ++flag) get_error();
  return first;
}

const std::vector<Context*>& Context::all() {
  // Never destroyed: by then the driver may have been.
  static const auto* const contexts = [] {
    std::vector<Context*> found;
    for (EGLDisplay display : list_displays()) {
      try {
        found.push_back(new Context(display));
      } catch (const Error&) {
        continue;  // EGL also lists devices that it has no driver for.
      }
    }
    std::stable_partition(found.begin(), found.end(),
                          [](Context* each) { return !each->is_software(); });
    return new std::vector(std::move(found));
  }();
  return *contexts;
}

Context::Context(EGLDisplay display) : process_(getpid()), thread_([this] { serve(); }) {
  try {
    call([&] { open(display); });
  } catch (...) {
    stop();
    throw;
  }
}

Context::~Context() { stop(); }

void Context::open(EGLDisplay display) {
  const Api& api = Api::get();
  EGLContext context = create_context(display);
  if (context == EGL_NO_CONTEXT ||
      api.make_current(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context) != EGL_TRUE) {
    fail(Error::Kind::device, "the device has no OpenGL ES 3.1");
  }
  renderer_ = api.text(GL_RENDERER);
}

// Zink and virgl name the renderer below them within their own name, virgl in capitals.
bool Context::is_software() const {
  return strcasestr(renderer_.c_str(), "llvmpipe") != nullptr ||
         strcasestr(renderer_.c_str(), "softpipe") != nullptr;
}

bool Context::is_inherited() const { return getpid() != process_; }

void Context::call(FunctionRef<void()> work) {
  if (is_inherited()) fail(Error::Kind::device, "OpenGL was opened before this process was forked");
  const std::lock_guard lock(mutex_);
  work_ = &work;
  phase_ = Phase::asked;
  phase_.notify_all();
  wait_while(phase_, Phase::asked);
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Context::serve() {
  for (wait_while(phase_, Phase::idle); phase_ == Phase::asked; wait_while(phase_, Phase::idle)) {
    try {
      (*work_)();
    } catch (...) {
      error_ = std::current_exception();
    }
    phase_ = Phase::idle;
    phase_.notify_all();
  }
}

void Context::stop() {
  phase_ = Phase::closing;
  phase_.notify_all();
  thread_.join();
}

}  // namespace forerun::gl
