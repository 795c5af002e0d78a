#include "backends/gl/context.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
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
  if (extensions.find("EGL_EXT_platform_base") == std::string_view::npos) return {};
  const Symbol<std::remove_pointer_t<PFNEGLGETPLATFORMDISPLAYEXTPROC>> display_of{
      api, "eglGetPlatformDisplayEXT"};
  if (extensions.find("EGL_EXT_platform_device") == std::string_view::npos) {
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
  constexpr EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 1,
                                EGL_NONE};
  EGLContext context = EGL_NO_CONTEXT;
  if (api.initialize(display, nullptr, nullptr) == EGL_TRUE) {
    context = api.create_context(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version);
  }
  if (context == EGL_NO_CONTEXT ||
      api.make_current(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context) != EGL_TRUE) {
    fail(Error::Kind::device, "the device has no OpenGL ES 3.1");
  }
  renderer_ = reinterpret_cast<const char*>(api.get_string(GL_RENDERER));
}

bool Context::is_software() const {
  return renderer_.starts_with("llvmpipe") || renderer_.starts_with("softpipe");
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
