#include "text/vocabulary.h"

#include <farmhash.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/strings.h"
#include "core/visit_dtype.h"
#include "graph/arrange.h"

namespace forerun::text {
namespace {

// Calls `use` for each number of a tensor, on an integer that only the numbers equal to it share.
void for_each_code(const Tensor& numbers, const auto& use) {
  visit_dtype(numbers.dtype(), [&]<class T>(T) {
    for (const T number : numbers.values<T>()) {
      if constexpr (std::is_integral_v<T>) {
        use(static_cast<int64_t>(number));
      } else {
        const double wide = number;
        use(std::isnan(wide) ? -1 : wide == 0 ? 0 : std::bit_cast<int64_t>(wide));
      }
    }
  });
}

int64_t code_of(std::string_view text) {
  return static_cast<int64_t>(util::Fingerprint64(text.data(), text.size()));
}

}  // namespace

Vocabulary::Vocabulary(Tensor keys)
    : keys_(std::move(keys)), slots_(std::bit_ceil<size_t>(2 * keys_.count() + 1)) {
  int64_t place = 0;
  const auto insert = [&](int64_t code, std::string_view text = {}) {
    Slot& slot = slots_[slot_of(code, text)];
    if (slot.place == absent) ++distinct_count_;
    slot = {code, place++};
  };
  if (keys_.dtype() == DType::string) {
    texts_ = strings_of(keys_).data();
    for (const std::string& key : strings_of(keys_)) insert(code_of(key), key);
  } else {
    for_each_code(keys_, insert);
  }
}

size_t Vocabulary::slot_of(int64_t code, std::string_view text) const {
  for (size_t index = texts_ != nullptr ? code : util::Fingerprint(static_cast<uint64_t>(code));;
       ++index) {
    index &= slots_.size() - 1;
    const Slot& slot = slots_[index];
    if (slot.place == absent ||
        (slot.code == code && (texts_ == nullptr || texts_[slot.place] == text)))
      return index;
  }
}

int64_t Vocabulary::find(std::string_view key) const {
  return slots_[slot_of(code_of(key), key)].place;
}

Tensor Vocabulary::find_all(const Tensor& x) const {
  if (x.dtype() == DType::string) {
    return map_strings(x, [&](std::string_view key) { return find(key); });
  }
  Tensor places(DType::int64, x.shape());
  int64_t* next = places.values<int64_t>().data();
  for_each_code(x, [&](int64_t code) { *next++ = slots_[slot_of(code, {})].place; });
  return places;
}

// The place -1 counts from the back.
Value look_up(Value x, const SharedVocabulary& keys, Value values, Value fallback) {
  if (values.extent(0) != keys->keys().count()) {
    invalid("the table has {} keys, and its values are {}", keys->keys().count(), values.type());
  }
  const Value last_row =
      reshape(fallback, concat({x.builder().integers({1}), extents_of(values, 1)}, 0));
  return gather(concat({values, last_row}, 0), apply(op::FindKeys{.vocabulary = keys}, {x}));
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    std::string_view& line = lines.emplace_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (line.ends_with('\r')) line.remove_suffix(1);
  }
  return lines;
}

}  // namespace forerun::text

namespace forerun::op {

Types FindKeys::infer(const Operands& in) const {
  const DType keys = vocabulary->keys().dtype(), given = in[0].dtype;
  if (is_float(keys) != is_float(given) || (keys == DType::string) != (given == DType::string)) {
    invalid("the input is {}, and the keys are {}", given, keys);
  }
  return {{DType::int64, in[0].shape}};
}

Tensors FindKeys::run(TensorSpan in) const {
  const Tensor places = vocabulary->find_all(in[0]);
  if (!refuses_others) return {places};
  const std::span found = places.values<int64_t>();
  const int64_t index = std::ranges::find(found, text::Vocabulary::absent) - found.begin();
  if (index == std::ssize(found)) return {places};
  const Tensor element = in[0].view({}, index);
  const Tensor shown =
      element.dtype() == DType::string ? element : FormatNumbers{}.run({&element, 1})[0];
  misuse("{} is {}, which the model does not know, and it has no place for unknown values",
         element_place(in[0].shape(), index), quoted_text(strings_of(shown)[0]));
}

}  // namespace forerun::op
