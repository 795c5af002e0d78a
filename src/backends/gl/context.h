// OpenGL ES contexts without a display, each on a thread of its own.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "backends/gl/api.h"
#include "core/function_ref.h"

namespace forerun::gl {

// A context is current on one thread, and a thread has one context. With a thread of its own, any
// thread can call it and keep whatever context the host program has made current there.
class Context {
 public:
  // One for each device that has OpenGL ES 3.1, real GPUs first. They last as long as the process.
  static const std::vector<Context*>& all();

  // Throws a device error if the display has no such context.
  explicit Context(EGLDisplay display);
  ~Context();

  const std::string& renderer() const { return renderer_; }
  bool is_software() const;
  // Whether this process was forked from the one that has the thread.
  bool is_inherited() const;

  // Runs `work` with the context current, and throws what it throws. Callers take turns.
  void call(FunctionRef<void()> work);

 private:
  enum class Phase : int { idle, asked, closing };

  void open(EGLDisplay display);
  void serve();
  void stop();

  pid_t process_;
  std::string renderer_;
  std::mutex mutex_;
  std::atomic<Phase> phase_ = Phase::idle;
  const FunctionRef<void()>* work_ = nullptr;
  std::exception_ptr error_;
  std::thread thread_;
};

}  // namespace forerun::gl
