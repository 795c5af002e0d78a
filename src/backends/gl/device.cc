#include "backends/gl/device.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "backends/gl/context.h"
#include "backends/gl/shader.h"
#include "backends/gpu/device.h"
#include "backends/gpu/kernel_cache.h"
#include "core/fail.h"

namespace forerun::gl {
namespace {

constexpr int64_t most_groups = 65535;  // In one dispatch, on any driver.

const Api& gl() { return Api::get(); }

void check(std::string_view doing) {
  const GLenum code = gl().take_error();
  if (code == GL_OUT_OF_MEMORY) fail(Error::Kind::device, "the GPU ran out of memory in {}", doing);
  if (code != GL_NO_ERROR) fail(Error::Kind::device, "OpenGL error {:#x} in {}", code, doing);
}

// Made and destroyed from any thread but the context's own.
class Storage final : public gpu::Memory {
 public:
  Storage(Context& context, size_t size, GLenum usage, std::span<const std::byte> bytes = {})
      : context_(context) {
    context.call([&] {
      gl().make_buffers(1, &name_);
      gl().bind_buffer(GL_COPY_WRITE_BUFFER, name_);
      gl().allocate(GL_COPY_WRITE_BUFFER, static_cast<GLsizeiptr>(size), nullptr, usage);
      if (!bytes.empty()) gl().write(GL_COPY_WRITE_BUFFER, 0, std::ssize(bytes), bytes.data());
      if (gl().take_error() == GL_NO_ERROR) return;
      gl().delete_buffers(1, &name_);
      fail(Error::Kind::device, "the GPU is out of memory: {} bytes cannot be allocated", size);
    });
  }
  ~Storage() override {
    if (!context_.is_inherited()) context_.call([&] { gl().delete_buffers(1, &name_); });
  }
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  GLuint name() const { return name_; }

 private:
  Context& context_;
  GLuint name_ = 0;
};

// Made and destroyed on the context's thread.
struct Shader {
  explicit Shader(const std::string& source) {
    const char* text = source.c_str();
    program = gl().make_program(GL_COMPUTE_SHADER, 1, &text);
    GLint linked = GL_FALSE;
    gl().get_program(program, GL_LINK_STATUS, &linked);
    if (linked == GL_FALSE) {
      char log[1024] = "";
      gl().get_log(program, sizeof log, nullptr, log);
      gl().delete_program(program);
      gl().take_error();
      fail(Error::Kind::device, "the OpenGL driver cannot compile a shader: {}", log);
    }
    uniforms = gl().find_uniform(program, "u");
    first_group = gl().find_uniform(program, "first_group");
  }
  ~Shader() { gl().delete_program(program); }
  Shader(const Shader&) = delete;
  Shader& operator=(const Shader&) = delete;

  GLuint program;
  GLint uniforms;
  GLint first_group;
};

// The cache holds every shader that a plan does, so none is destroyed with a plan.
using Shaders = std::vector<std::shared_ptr<const Shader>>;

size_t total_bytes(const std::vector<gpu::BufferRef>& buffers) {
  size_t bytes = 0;
  for (const gpu::BufferRef& buffer : buffers) bytes += buffer->bytes();
  return bytes;
}

class GlExecutable final : public gpu::Executable {
 public:
  GlExecutable(Context& context, const gpu::Plan& plan, Shaders shaders)
      : context_(context),
        plan_(plan),
        shaders_(std::move(shaders)),
        arena_(context, plan.arena_bytes, GL_DYNAMIC_COPY),
        results_(context, total_bytes(plan.outputs), GL_STREAM_READ) {}

  void run(std::span<const void* const> inputs, std::span<void* const> outputs,
           std::span<double> milliseconds) override {
    context_.call([&] {
      upload(inputs);
      for (size_t index = 0; index < shaders_.size(); ++index) {
        if (milliseconds.empty()) {
          launch(index);
        } else {
          milliseconds[index] = time_launch(index);
        }
      }
      download(outputs);
    });
  }

 private:
  GLuint name_of(const gpu::Buffer& buffer) const {
    return buffer.memory ? static_cast<const Storage&>(*buffer.memory).name() : arena_.name();
  }

  void upload(std::span<const void* const> inputs) const {
    gl().bind_buffer(GL_COPY_WRITE_BUFFER, arena_.name());
    for (size_t index = 0; index < inputs.size(); ++index) {
      const gpu::Buffer& buffer = *plan_.inputs[index];
      gl().write(GL_COPY_WRITE_BUFFER, static_cast<GLintptr>(buffer.offset),
                 static_cast<GLsizeiptr>(buffer.bytes()), inputs[index]);
    }
  }

  void launch(size_t index) const {
    const gpu::Step& step = plan_.steps[index];
    const Shader& shader = *shaders_[index];
    gl().use_program(shader.program);
    gl().set_quads(shader.uniforms, static_cast<GLsizei>(step.uniforms.size() / 4),
                   step.uniforms.data());
    for (GLuint slot = 0; slot < step.bindings.size(); ++slot) {
      const gpu::Buffer& buffer = *step.bindings[slot].buffer;
      gl().bind_range(GL_SHADER_STORAGE_BUFFER, slot, name_of(buffer),
                      static_cast<GLintptr>(buffer.offset),
                      static_cast<GLsizeiptr>(buffer.padded_bytes()));
    }
    for (int64_t first = 0; first < step.groups; first += most_groups) {
      gl().set_integer(shader.first_group, static_cast<GLint>(first));
      gl().dispatch(static_cast<GLuint>(std::min(step.groups - first, most_groups)), 1, 1);
    }
    gl().barrier(GL_SHADER_STORAGE_BARRIER_BIT);
  }

  // OpenGL ES has no timers of its own.
  double time_launch(size_t index) const {
    gl().finish();
    const auto start = std::chrono::steady_clock::now();
    launch(index);
    gl().finish();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
        .count();
  }

  // The outputs are gathered in a buffer of their own, as a driver may move one that is mapped out
  // of the GPU's memory. Mapping it is the run's one wait.
  void download(std::span<void* const> outputs) const {
    gl().barrier(GL_BUFFER_UPDATE_BARRIER_BIT);
    gl().bind_buffer(GL_COPY_WRITE_BUFFER, results_.name());
    GLsizeiptr total = 0;
    for (const gpu::BufferRef& buffer : plan_.outputs) {
      const auto bytes = static_cast<GLsizeiptr>(buffer->bytes());
      gl().bind_buffer(GL_COPY_READ_BUFFER, name_of(*buffer));
      gl().copy(GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER, static_cast<GLintptr>(buffer->offset),
                total, bytes);
      total += bytes;
    }
    const auto* results =
        static_cast<const std::byte*>(gl().map(GL_COPY_WRITE_BUFFER, 0, total, GL_MAP_READ_BIT));
    if (results != nullptr) {
      for (size_t index = 0; index < outputs.size(); ++index) {
        std::memcpy(outputs[index], results, plan_.outputs[index]->bytes());
        results += plan_.outputs[index]->bytes();
      }
    }
    // Unmapping tells whether the memory stayed intact while it was mapped.
    const bool is_intact = results != nullptr && gl().unmap(GL_COPY_WRITE_BUFFER) == GL_TRUE;
    check("a run");
    if (!is_intact) fail(Error::Kind::device, "the results cannot be read from the GPU");
  }

  Context& context_;
  const gpu::Plan& plan_;
  Shaders shaders_;
  Storage arena_;
  Storage results_;
};

gpu::Traits read_traits(const Context& context) {
  const auto number = [](GLenum name) {
    GLint64 value = 0;
    gl().get_integer64(name, &value);
    return value;
  };
  GLint widest_group = 0;
  gl().get_indexed_integer(GL_MAX_COMPUTE_WORK_GROUP_SIZE, 0, &widest_group);
  gpu::Traits traits{
      .kind = "gl",
      .most_threads = static_cast<int>(
          std::min<GLint64>({number(GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS), widest_group, 1024})),
      .most_bindings = static_cast<int>(std::min(number(GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS),
                                                 number(GL_MAX_SHADER_STORAGE_BUFFER_BINDINGS))),
      .shared_bytes = number(GL_MAX_COMPUTE_SHARED_MEMORY_SIZE),
      .most_buffer_bytes = static_cast<size_t>(number(GL_MAX_SHADER_STORAGE_BLOCK_SIZE)),
      .alignment = static_cast<size_t>(
          std::max<GLint64>(number(GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT), 256))};
  if (context.is_software()) {
    traits.most_iterations = 65535;  // llvmpipe silently leaves every loop after that.
    traits.most_threads = 256;
    traits.cores = 4;
  } else if (gl().text(GL_VENDOR).starts_with("NVIDIA")) {
    traits.cores = 64;  // OpenGL ES does not tell. This is a card of middling size.
    traits.spare_registers = gpu::nvidia_spare_registers;
  }
  check("reading the device's limits");
  return traits;
}

class GlDevice final : public gpu::Device {
 public:
  explicit GlDevice(Context& context) : context_(context) {
    context.call([&] { traits_ = read_traits(context); });
  }

  const gpu::Traits& traits() const override { return traits_; }

  std::shared_ptr<const gpu::Memory> upload(std::span<const std::byte> bytes,
                                            size_t size) override {
    return std::make_shared<Storage>(context_, size, GL_STATIC_DRAW, bytes);
  }

  void write(const gpu::Memory& memory, std::span<const std::byte> bytes) override {
    context_.call([&] {
      gl().bind_buffer(GL_COPY_WRITE_BUFFER, static_cast<const Storage&>(memory).name());
      gl().write(GL_COPY_WRITE_BUFFER, 0, std::ssize(bytes), bytes.data());
      check("writing a cache");
    });
  }

  std::unique_ptr<gpu::Executable> load(const gpu::Plan& plan) override {
    Shaders shaders;
    context_.call([&] {
      for (const gpu::Step& step : plan.steps) {
        const std::string source = shader_source(step);
        std::shared_ptr<const Shader>& shader = shaders_[source];
        if (!shader) shader = std::make_shared<Shader>(source);
        shaders.push_back(shader);
      }
      shaders_.trim();
    });
    return std::make_unique<GlExecutable>(context_, plan, std::move(shaders));
  }

 private:
  Context& context_;
  gpu::Traits traits_;
  gpu::KernelCache<Shader> shaders_;
};

}  // namespace

std::vector<std::string> device_names() {
  std::vector<std::string> names;
  for (const Context* context : Context::all()) names.push_back(context->renderer());
  if (names.empty()) fail(Error::Kind::device, "EGL finds no driver with OpenGL ES 3.1");
  return names;
}

std::unique_ptr<gpu::Device> open_device(size_t index) {
  return std::make_unique<GlDevice>(*Context::all()[index]);
}

}  // namespace forerun::gl
