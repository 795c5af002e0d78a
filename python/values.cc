#include "values.h"

#include "arrays.h"

namespace forerun::python {

std::vector<std::string> from_texts(nb::handle texts) {
  std::vector<std::string> result;
  for (const nb::handle text : texts) result.push_back(from_text(text));
  return result;
}

nb::list to_texts(const std::vector<std::string>& texts) {
  nb::list result;
  for (const std::string& text : texts) result.append(to_text(text));
  return result;
}

Shape to_shape(nb::handle extents) {
  Shape shape;
  for (const nb::handle extent : extents) {
    shape.push_back(extent.is_none() ? Shape::free : nb::cast<int64_t>(extent));
  }
  return shape;
}

nb::list describe(const std::vector<TensorInfo>& tensors) {
  nb::list rows;
  for (const TensorInfo& tensor : tensors) {
    nb::object shape = nb::none();
    if (tensor.shape) {
      nb::list extents;
      for (const int64_t extent : *tensor.shape) {
        extents.append(extent == Shape::free ? nb::none() : nb::cast(extent));
      }
      shape = nb::tuple(extents);
    }
    nb::object quantization = nb::none();
    if (const auto& given = tensor.quantization) {
      quantization = nb::make_tuple(given->scale, given->zero_point);
    }
    const std::string_view type = tensor.dtype == DType::string     ? "str"
                                  : tensor.dtype == DType::bfloat16 ? "float32"
                                                                    : to_string(tensor.dtype);
    rows.append(nb::make_tuple(to_text(tensor.name), to_text(type), shape, quantization,
                               to_texts(tensor.aliases), to_texts(tensor.labels)));
  }
  return rows;
}

TensorInfo to_info(nb::handle row) {
  const nb::object sample = nb::module_::import_("numpy").attr("empty")(0, row[1]);
  TensorInfo info{.name = from_text(row[0]), .dtype = borrow_tensor(sample).dtype()};
  if (const nb::object extents = row[2]; !extents.is_none()) info.shape = to_shape(extents);
  if (const nb::object given = row[3]; !given.is_none()) {
    info.quantization = {nb::cast<float>(given[0]), nb::cast<int32_t>(given[1])};
  }
  return info;
}

}  // namespace forerun::python
