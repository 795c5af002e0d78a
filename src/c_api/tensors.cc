#include "c_api/handles.h"
#include "io/bytes.h"

using namespace forerun;
using namespace forerun::c_api;

namespace {

static_assert(static_cast<int>(DType::boolean) == FORERUN_TYPE_BOOL &&
              static_cast<int>(DType::string) == FORERUN_TYPE_STRING);

DType to_dtype(int32_t type) {
  if (type < 0 || type >= std::ssize(dtype_traits)) misuse("{} is no FORERUN_TYPE_", type);
  return static_cast<DType>(type);
}

std::string* string_at(const forerun_tensor* handle, size_t index) {
  const Tensor& tensor = handle->tensor;
  const bool exists =
      tensor.dtype() == DType::string && index < static_cast<size_t>(tensor.count());
  return exists ? static_cast<std::string*>(tensor.data()) + index : nullptr;
}

}  // namespace

Shape c_api::to_shape(const int64_t* extents, size_t rank) {
  return Shape(std::span(rank == 0 ? extents : given(extents, "shape"), rank));
}

Tensor c_api::readable(const forerun_tensor* handle) {
  const Tensor& tensor = given(handle, "a tensor")->tensor;
  if (tensor.dtype() != DType::boolean) return tensor;
  return tensor_over(DType::boolean, tensor.shape(),
                     {static_cast<const std::byte*>(tensor.data()), tensor.byte_count()});
}

forerun_error* forerun_tensor_create(int32_t type, const int64_t* shape, size_t rank,
                                     forerun_tensor** tensor) {
  return create(
      tensor, [&] { return forerun_tensor{Tensor::zeros(to_dtype(type), to_shape(shape, rank))}; });
}

forerun_error* forerun_tensor_wrap(int32_t type, const int64_t* shape, size_t rank, void* data,
                                   size_t bytes, forerun_tensor** tensor) {
  return create(tensor, [&] {
    if (type == FORERUN_TYPE_STRING) misuse("strings need forerun_tensor_create");
    const std::span memory(static_cast<const std::byte*>(bytes == 0 ? data : given(data, "data")),
                           bytes);
    return forerun_tensor{Tensor::wrap(to_dtype(type), to_shape(shape, rank), memory)};
  });
}

void forerun_tensor_free(forerun_tensor* tensor) { delete tensor; }

int32_t forerun_tensor_type(const forerun_tensor* tensor) {
  return static_cast<int32_t>(tensor->tensor.dtype());
}

size_t forerun_tensor_rank(const forerun_tensor* tensor) { return tensor->tensor.rank(); }

const int64_t* forerun_tensor_shape(const forerun_tensor* tensor) {
  return tensor->tensor.shape().begin();
}

size_t forerun_tensor_count(const forerun_tensor* tensor) { return tensor->tensor.count(); }

void* forerun_tensor_data(const forerun_tensor* tensor) {
  return tensor->tensor.dtype() == DType::string ? nullptr : tensor->tensor.data();
}

const char* forerun_tensor_string(const forerun_tensor* tensor, size_t index, size_t* size) {
  const std::string* text = string_at(tensor, index);
  if (size != nullptr) *size = text ? text->size() : 0;
  return text ? text->c_str() : nullptr;
}

forerun_error* forerun_tensor_set_string(forerun_tensor* tensor, size_t index, const char* text,
                                         size_t size) {
  return guarded([&] {
    std::string* place = string_at(given(tensor, "tensor"), index);
    if (place == nullptr) {
      misuse("{} {} has no string {}", tensor->tensor.dtype(), tensor->tensor.shape(), index);
    }
    place->assign(size == 0 ? "" : given(text, "text"), size);
  });
}
