// Prints or saves a JSON list with an object for each row of the inputs, a row at a time.
#include <fmt/core.h>

#include "cli/outputs/saving.h"
#include "io/value_text.h"
#include "platform/output_file.h"

namespace forerun::cli {
namespace {

class Json final : public Sink {
 public:
  // Without a path, it prints.
  Json(const Classes& classes, const std::string& path) : classes_(classes) {
    if (!path.empty()) file_.emplace(path);
  }

  void add(const Batch& batch) override {
    batch.for_each_row([&](const Row& row) {
      write(std::exchange(started_, true) ? ",\n" : "[\n");
      write(object_of(row));
    });
  }

  void finish() override {
    write(started_ ? "\n]\n" : "[]\n");
    if (file_) file_->commit();
  }

 private:
  std::string object_of(const Row& row) const {
    std::string json = R"({"input":)" + io::json_string(row.origin.text());
    if (classes_.top() > 0) {
      json += R"(,"top":[)";
      for (const Score& score : classes_.highest(row.outputs[classes_.output()].tensor)) {
        json +=
            fmt::format(R"({}{{"index":{},"label":{},"score":)", json.back() == '[' ? "" : ",",
                        score.index, score.label.empty() ? "null" : io::json_string(score.label));
        io::append_json(json, Tensor::of<float>({}, {static_cast<float>(score.value)}),
                        io::Nesting::by_axis);
        json += '}';
      }
      json += ']';
    }
    json += R"(,"outputs":{)";
    for (const auto& [name, tensor] : row.outputs) {
      json += (json.back() == '{' ? "" : ",") + io::json_string(name) + ":";
      io::append_json(json, tensor, io::Nesting::by_axis);
    }
    return json + "}}";
  }

  void write(std::string_view text) { file_ ? file_->write(text) : fmt::print("{}", text); }

  const Classes& classes_;
  std::optional<io::OutputFile> file_;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<Sink> save_as_json(const Saving& saving) {
  return std::make_unique<Json>(saving.classes, saving.path);
}

std::unique_ptr<Sink> print_as_json(const Classes& classes) {
  return std::make_unique<Json>(classes, "");
}

}  // namespace forerun::cli
