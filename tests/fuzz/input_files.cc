#include "fuzz/input_files.h"

#include "cli/inputs/sound.h"
#include "cli/inputs/table.h"
#include "forerun/picture.h"
#include "serve/protocol.h"

namespace forerun::testing {

void read_as_picture(std::string_view sample) {
  load_picture(std::as_bytes(std::span(sample)), {"picture", DType::uint8, Shape{1, 9, 7, 3}});
}

void read_as_sound(std::string_view sample) {
  const TensorInfo wave{"wave", DType::float32, Shape{1, Shape::free}};
  cli::read_sound(std::as_bytes(std::span(sample)), wave, 0, "sound");
}

// By the names of its columns, or else all of them as one input.
void read_as_table(std::string_view sample) {
  const Shape column{Shape::free, 1};
  const std::vector<TensorInfo> named{{"size", DType::float32, column},
                                      {"count", DType::int64, column},
                                      {"city", DType::string, column},
                                      {"sold", DType::boolean, column}},
      whole{{"x", DType::float32, Shape{Shape::free, Shape::free}}};
  cli::read_table(sample, sample.find("city") != std::string_view::npos ? named : whole, {});
}

void read_as_request(std::string_view sample) {
  static const Model model = Model::load(FORERUN_DIGITS, {.threads = 1});
  serve::Request request{.body = std::string(sample)};
  if (const size_t end = sample.find('\n'); end != std::string_view::npos) {
    request.headers.emplace_back(serve::json_length_header, std::to_string(end + 1));
  }
  serve::read_inference(request, model);
}

}  // namespace forerun::testing
