#include <string>

#include "arrays.h"
#include "bindings.h"
#include "forerun/picture.h"
#include "gil.h"
#include "values.h"

namespace forerun::python {
namespace {

std::vector<float> to_floats(nb::handle numbers) {
  std::vector<float> floats;
  for (const nb::handle number : numbers) floats.push_back(nb::cast<float>(number));
  return floats;
}

PictureOptions to_picture_options(const nb::dict& given) {
  PictureOptions options{.bgr = nb::cast<bool>(given["bgr"]),
                         .bicubic = nb::cast<bool>(given["bicubic"]),
                         .letterbox = nb::cast<bool>(given["letterbox"]),
                         .mean = to_floats(given["mean"]),
                         .deviation = to_floats(given["std"])};
  if (const nb::object pixels = given["pixels"]; !pixels.is_none()) {
    options.pixels = static_cast<PixelRange>(nb::cast<int>(pixels));
  }
  if (const nb::object crop = given["crop"]; !crop.is_none()) options.crop = nb::cast<float>(crop);
  return options;
}

// `source` is a path, the bytes of a file, or pixels.
nb::object picture(nb::handle source, nb::handle described, const nb::dict& given) {
  const TensorInfo input = to_info(described);
  const PictureOptions options = to_picture_options(given);
  if (nb::isinstance<nb::str>(source)) {
    const std::string path = from_text(source);
    return to_array(without_gil([&] { return load_picture(path, input, options); }));
  }
  if (nb::isinstance<nb::bytes>(source)) {
    const auto bytes = nb::borrow<nb::bytes>(source);
    const std::span content(static_cast<const std::byte*>(bytes.data()), bytes.size());
    return to_array(without_gil([&] { return load_picture(content, input, options); }));
  }
  const nb::object array = as_array(source);
  const Tensor pixels = borrow_tensor(array);
  return to_array(without_gil([&] { return picture_input(pixels, input, options); }));
}

}  // namespace

void define_pictures(nb::module_& module) { module.def("picture", picture); }

}  // namespace forerun::python
