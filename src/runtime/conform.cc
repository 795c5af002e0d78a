#include "runtime/conform.h"

#include <utf8.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/fail.h"
#include "core/strings.h"
#include "core/visit_dtype.h"
#include "kernels/movement/tensor_copies.h"

namespace forerun {
namespace {

// A long double holds every 64-bit integer.
std::pair<long double, long double> range_of(DType dtype) {
  return visit_dtype(dtype, []<class T>(T) {
    return std::pair<long double, long double>(std::numeric_limits<T>::min(),
                                               std::numeric_limits<T>::max());
  });
}

// Where a text stops being UTF-8, or its size. Most bytes are ASCII, and go eight at a time.
size_t valid_length(std::string_view text) {
  for (size_t at = 0, end = 0; at < text.size(); at = end) {
    end = std::min(at + sizeof(uint64_t), text.size());
    if (uint64_t word = 0; end - at == sizeof word) {
      std::memcpy(&word, &text[at], sizeof word);
      if ((word & 0x8080808080808080) == 0) continue;
    }
    while (end < text.size() && (text[end] & 0xc0) == 0x80) ++end;  // To the end of the character.
    const size_t fault = utf8::find_invalid(text.begin() + at, text.begin() + end) - text.begin();
    if (fault < end) return fault;
  }
  return text.size();
}

void check_text(const TensorInfo& input, const Tensor& dense) {
  const std::span<const std::string> texts = strings_of(dense);
  for (int64_t index = 0; index < std::ssize(texts); ++index) {
    if (const size_t length = valid_length(texts[index]); length < texts[index].size()) {
      misuse(R"(input "{}" is not UTF-8 in {}, at byte {})", input.name,
             element_place(dense.shape(), index), length);
    }
  }
}

void check_whole_numbers(const TensorInfo& input, const Tensor& dense) {
  const auto range = range_of(input.dtype);
  visit_dtype(dense.dtype(), [&]<class T>(T) {
    for (const T element : dense.values<T>()) {
      const auto number = static_cast<long double>(element);
      const bool whole = !is_float(dtype_of<T>) || std::floor(number) == number;
      if (whole && number >= range.first && number <= range.second) continue;
      misuse(R"(input "{}" is {} and holds {}, expected {})", input.name, dense.dtype(),
             static_cast<double>(number), input.dtype);
    }
  });
}

// Floats could be real values or levels, and whole ones do not tell which.
[[noreturn]] void refuse_floats(const TensorInfo& input, DType given) {
  const auto [lowest, highest] = range_of(input.dtype);
  misuse(R"(input "{0}" is {1}, expected {2} (quantised with scale {3} and zero point {4}); )"
         "quantise real values x as clip(round(x / {3}) + {4}, {5:.0f}, {6:.0f}), and give them as "
         "{2}",
         input.name, given, input.dtype, input.quantization->scale, input.quantization->zero_point,
         static_cast<double>(lowest), static_cast<double>(highest));
}

// Floats, whole numbers or text.
int family(DType dtype) { return dtype == DType::string ? 2 : is_float(dtype) ? 1 : 0; }

}  // namespace

const TensorInfo* find_tensor(std::span<const TensorInfo> infos, std::string_view name) {
  if (name.empty() && infos.size() == 1) return infos.data();
  auto found = std::ranges::find(infos, name, &TensorInfo::name);
  if (found == infos.end()) {
    found = std::ranges::find_if(
        infos, [&](const TensorInfo& info) { return std::ranges::count(info.aliases, name) > 0; });
  }
  return found == infos.end() ? nullptr : &*found;
}

void check_input_shape(const TensorInfo& input, const Tensor& tensor) {
  if (!tensor.allocated()) misuse(R"(input "{}" is not allocated)", input.name);
  if (!input.shape || input.shape->admits(tensor.shape())) return;
  const bool lacks_batch = input.shape->rank() == tensor.rank() + 1 &&
                           input.shape->slice(1, tensor.rank() + 1).admits(tensor.shape());
  misuse(R"(input "{}" has shape {}, expected {}{})", input.name, tensor.shape(), *input.shape,
         lacks_batch                            ? "; add a batch axis in front"
         : input.shape->rank() == tensor.rank() ? "; to run at another size than the file states, "
                                                  "load it with --shape (`shapes` in the APIs)"
                                                : "");
}

void check_not_mistakable(std::span<const TensorInfo> inputs, std::span<const Tensor> tensors) {
  const auto is_of_family = [&](size_t i) {
    return family(tensors[i].dtype()) == family(inputs[i].dtype);
  };
  const auto fits = [&](size_t input, size_t tensor) {
    return !inputs[input].shape || inputs[input].shape->admits(tensors[tensor].shape());
  };
  for (size_t b = 1; b < inputs.size(); ++b) {
    for (size_t a = 0; a < b; ++a) {
      const bool types_tell =
          family(inputs[a].dtype) != family(inputs[b].dtype) && is_of_family(a) && is_of_family(b);
      if (types_tell || !fits(a, b) || !fits(b, a)) continue;
      misuse(
          R"(the file does not record the order of its inputs, and "{}" could be mistaken for "{}"; )"
          "give them by name, or list them in order in the option `inputs` when loading",
          inputs[a].name, inputs[b].name);
    }
  }
}

Tensor convert_input(const TensorInfo& input, const Tensor& tensor, Workers workers) {
  const DType given = tensor.dtype();
  if (given == DType::string || input.dtype == DType::string) {
    if (given != input.dtype)
      misuse(R"(input "{}" is {}, expected {})", input.name, given, input.dtype);
    check_text(input, kernels::dense(tensor, workers));
    return {};
  }
  if (given == DType::boolean) {
    const Tensor plain = kernels::with_plain_truths(tensor, workers);
    if (input.dtype != given) return kernels::copy_as(plain, input.dtype, plain.layout(), workers);
    return plain.data() == tensor.data() ? Tensor() : plain;
  }
  if (given == input.dtype) return {};
  if (!is_float(input.dtype)) {
    if (input.quantization && is_float(given)) refuse_floats(input, given);
    check_whole_numbers(input, kernels::dense(tensor, workers));
  }
  return kernels::copy_as(tensor, input.dtype, tensor.layout(), workers);
}

}  // namespace forerun
