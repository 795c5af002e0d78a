#include "import/torch/dtypes.h"

#include <algorithm>

#include "graph/arithmetic.h"
#include "import/torch/heap.h"

namespace forerun::import::torch {
namespace {

struct TypeCode {
  int64_t code;
  DType dtype;
  bool is_quantized = false;
};

constexpr TypeCode codes[] = {
    {0, DType::uint8},       {1, DType::int8},         {2, DType::int16},
    {3, DType::int32},       {4, DType::int64},        {5, DType::float16},
    {6, DType::float32},     {7, DType::float64},      {11, DType::boolean},
    {12, DType::int8, true}, {13, DType::uint8, true}, {14, DType::int32, true},
    {15, DType::bfloat16},   {27, DType::uint16},      {28, DType::uint32},
    {29, DType::uint64},
};

int category(DType dtype) { return is_float(dtype) ? 2 : is_integer(dtype) ? 1 : 0; }

DType promote(DType a, DType b) {
  if (a == b || category(a) != category(b)) return category(a) > category(b) ? a : b;
  if (size_of(a) != size_of(b)) return size_of(a) > size_of(b) ? a : b;
  return is_float(a) ? DType::float32 : size_of(a) == 1 ? DType::int16 : DType::int64;
}

}  // namespace

DType dtype_of_code(int64_t code) {
  const auto* found = std::ranges::find(codes, code, &TypeCode::code);
  if (found == std::end(codes)) unsupported("PyTorch's number type {} is not supported", code);
  return found->dtype;
}

int64_t code_of(DType dtype, bool is_quantized) {
  for (const TypeCode& entry : codes) {
    if (entry.dtype == dtype && entry.is_quantized == is_quantized) return entry.code;
  }
  misuse("PyTorch has no tensors of {}", dtype);
}

DType common_dtype(std::span<const Item> operands) {
  enum Weight : uint8_t { with_axes, without_axes, number };
  std::array<DType, 3> found{DType::boolean, DType::boolean, DType::boolean};
  for (const Item& operand : operands) {
    if (!operand.is_given()) continue;
    if (operand.is_number()) {
      const DType dtype = operand.number_type();
      found[number] = promote(found[number], is_float(dtype) ? DType::float32 : dtype);
    } else {
      const Value value = operand.as_view().value;
      DType& so_far = found[value.rank() > 0 ? with_axes : without_axes];
      so_far = promote(so_far, value.dtype());
    }
  }
  return *std::ranges::max_element(found, {}, category);
}

Value to_float(Value x) { return is_float(x.dtype()) ? x : cast(x, DType::float32); }

}  // namespace forerun::import::torch
