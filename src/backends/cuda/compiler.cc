#include "backends/cuda/compiler.h"

#include <cuda.h>
#include <nvrtc.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <string_view>

#include "backends/gpu/prelude.h"
#include "core/fail.h"
#include "core/threads/workers.h"
#include "platform/disk_cache.h"
#include "platform/shared_library.h"

namespace forerun::cuda {
namespace {

constexpr std::string_view dialect = R"cuda(
#define FUNCTION __device__ __forceinline__
#define SHARED __shared__ __align__(16)
#define INOUT(type) type&
#define UNROLL _Pragma("unroll")
#define UNROLL_SOME _Pragma("unroll 16")
#define GROUP int(blockIdx.x)
#define THREAD int(threadIdx.x)
#define SYNC __syncthreads()
#define COMPARE_AND_SWAP(place, old, value) atomicCAS(&place, old, value)
#define STORE_BITS(words, i, bits, value) reinterpret_cast<uint##bits*>(words)[i] = uint##bits(value)

using uint = unsigned;
using uint8 = unsigned char;
using uint16 = unsigned short;

template <class T>
struct alignas(16) Quad {
  T x, y, z, w;
  Quad() = default;
  FUNCTION explicit Quad(T all) : x(all), y(all), z(all), w(all) {}
  FUNCTION Quad(T a, T b, T c, T d) : x(a), y(b), z(c), w(d) {}
  FUNCTION Quad operator+(Quad b) const { return {x + b.x, y + b.y, z + b.z, w + b.w}; }
  FUNCTION Quad operator*(Quad b) const { return {x * b.x, y * b.y, z * b.z, w * b.w}; }
  FUNCTION Quad operator*(T b) const { return {x * b, y * b, z * b, w * b}; }
};
using vec4 = Quad<float>;
using ivec4 = Quad<int>;
struct alignas(8) uvec2 {
  uint x, y;
  FUNCTION uvec2(uint a, uint b) : x(a), y(b) {}
};

#define high_product __umulhi
#define uintBitsToFloat __uint_as_float
#define intBitsToFloat __int_as_float
#define roundEven rintf
#define inversesqrt rsqrtf
FUNCTION uint pack_halves(float a, float b) {
  uint both;
  asm("{ .reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b}; }"
      : "=r"(both) : "f"(a), "f"(b));
  return both;
}
FUNCTION float from_half(uint bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(uint16(bits)));
  return value;
}
FUNCTION bool is_nan(float x) { return x != x; }
FUNCTION float true_divide(float a, float b) { return a / b; }
FUNCTION float reciprocal(float x) { return __fdividef(1.0f, x); }
)cuda";

constexpr std::string_view c_functions[] = {
    "sqrt", "exp",  "expm1", "log",   "log1p", "sin",   "cos", "tan", "asin", "acos", "atan",
    "sinh", "cosh", "tanh",  "asinh", "acosh", "atanh", "erf", "pow", "fmod", "atan2"};

// A kernel waits for the results of the one before it, and then lets the next be set up.
constexpr std::string_view entry = R"cuda(
extern "C" __global__ void __launch_bounds__({}, {}) step(Kernel kernel) {{
#if __CUDA_ARCH__ >= {}0
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
  kernel.main();
}}
)cuda";

struct Nvrtc {
  SharedLibrary library{fmt::format("libnvrtc.so.{}", CUDA_VERSION / 1000), "NVRTC"};
  Symbol<decltype(nvrtcCreateProgram)> create{library, "nvrtcCreateProgram"};
  Symbol<decltype(nvrtcDestroyProgram)> destroy{library, "nvrtcDestroyProgram"};
  Symbol<decltype(nvrtcCompileProgram)> compile{library, "nvrtcCompileProgram"};
  Symbol<decltype(nvrtcGetProgramLogSize)> log_size{library, "nvrtcGetProgramLogSize"};
  Symbol<decltype(nvrtcGetProgramLog)> log{library, "nvrtcGetProgramLog"};
  Symbol<decltype(nvrtcGetCUBINSize)> cubin_size{library, "nvrtcGetCUBINSize"};
  Symbol<decltype(nvrtcGetCUBIN)> cubin{library, "nvrtcGetCUBIN"};
  Symbol<decltype(nvrtcVersion)> version{library, "nvrtcVersion"};
};

struct Compiler {
  static std::vector<std::string> options(int capability) {
    return {fmt::format("--gpu-architecture=sm_{}", capability), "--minimal", "--disable-warnings"};
  }

  // All that the cubin depends on.
  std::string key(const std::string& source, int capability) const {
    int major = 0, minor = 0;
    nvrtc.version(&major, &minor);
    std::string text = fmt::format("NVRTC {}.{}", major, minor);
    for (const std::string& option : options(capability)) text += ' ' + option;
    return text + source;
  }

  std::string translate(const std::string& source, int capability) const {
    nvrtcProgram program = nullptr;
    if (nvrtc.create(&program, source.c_str(), "step.cu", 0, nullptr, nullptr) != NVRTC_SUCCESS) {
      fail(Error::Kind::device, "NVRTC cannot start a program");
    }
    const std::vector<std::string> texts = options(capability);
    std::vector<const char*> words;
    for (const std::string& text : texts) words.push_back(text.c_str());
    const bool compiled =
        nvrtc.compile(program, static_cast<int>(words.size()), words.data()) == NVRTC_SUCCESS;
    size_t size = 0;
    compiled ? nvrtc.cubin_size(program, &size) : nvrtc.log_size(program, &size);
    std::string result(size, '\0');
    compiled ? nvrtc.cubin(program, result.data()) : nvrtc.log(program, result.data());
    nvrtc.destroy(&program);
    if (!compiled) fail(Error::Kind::device, "NVRTC cannot compile a kernel: {}", result.c_str());
    return result;
  }

  Nvrtc nvrtc;
  DiskCache cache{DiskCache::users_folder("cuda"), 256 << 20};
};

}  // namespace

std::string kernel_source(const gpu::Step& step) {
  std::string source(dialect);
  for (const std::string_view name : c_functions)
    source += fmt::format("#define c_{0} {0}f\n", name);
  source += fmt::format("{}{}struct Kernel {{\nivec4 u[{}];\n", gpu::common_prelude, step.shared,
                        step.uniforms.size() / 4);
  for (size_t index = 0; index < step.bindings.size(); ++index) {
    source += fmt::format("{}* b{};\n", step.bindings[index].type, index);
  }
  // Room for 512 threads on a multiprocessor, unless one group is meant to have it all.
  const int resident = step.takes_a_core ? 1 : std::max(512 / step.threads, 1);
  return source + step.code + "};" +
         fmt::format(entry, step.threads, resident, overlapping_capability);
}

// A kernel takes a tenth of a second or more, so all cores compile.
std::vector<std::string> compile(const std::vector<std::string>& sources, int capability) {
  static const Compiler& compiler = *new Compiler;
  std::vector<std::string> cubins(sources.size());
  std::vector<std::exception_ptr> errors(sources.size());
  std::atomic<size_t> next = 0;
  std::atomic<bool> has_grown = false;
  const auto take_sources = [&](int /*part*/) {
    for (size_t index = next++; index < sources.size(); index = next++) {
      try {
        const std::string key = compiler.key(sources[index], capability);
        if (std::optional<std::string> kept = compiler.cache.find(key)) {
          cubins[index] = std::move(*kept);
          continue;
        }
        cubins[index] = compiler.translate(sources[index], capability);
        compiler.cache.keep(key, cubins[index]);
        has_grown = true;
      } catch (...) {
        errors[index] = std::current_exception();
      }
    }
  };
  Workers::run_parts(Workers::all().parts_for(std::ssize(sources), Workers::least_part_cost),
                     take_sources);
  if (has_grown) compiler.cache.trim();
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  return cubins;
}

}  // namespace forerun::cuda
