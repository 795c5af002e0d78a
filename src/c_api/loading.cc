#include <charconv>
#include <string_view>

#include "c_api/handles.h"

using namespace forerun;
using namespace forerun::c_api;

namespace {

template <class T>
T to_count(std::string_view key, std::string_view value) {
  T count = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), count);
  if (error != std::errc() || end != value.end() || value.starts_with('-')) {
    misuse("the option \"{}\" is \"{}\", expected a count", key, value);
  }
  return count;
}

void set_option(LoadOptions& load, std::string_view key, const std::string& value) {
  if (key == "input") {
    load.inputs.push_back(value);
  } else if (key == "output") {
    load.outputs.push_back(value);
  } else if (key == "extension") {
    load.extensions.push_back(value);
  } else if (key == "weights") {
    load.weights = value;
  } else if (key == "signature") {
    load.signature = value;
  } else if (key == "device") {
    load.device = value;
  } else if (key == "threads") {
    load.threads = to_count<int>(key, value);
  } else if (key == "memory_limit") {
    load.memory_limit = to_count<size_t>(key, value);
  } else if (key == "seed") {
    load.seed = to_count<uint64_t>(key, value);
  } else if (key == "precision") {
    if (value != "f32" && value != "half")
      misuse("the precision is \"{}\", expected f32 or half", value);
    load.precision = value == "half" ? Precision::half : Precision::f32;
  } else {
    misuse("there is no option \"{}\"", key);
  }
}

LoadOptions or_defaults(const forerun_options* options) {
  return options ? options->load : LoadOptions();
}

template <class T>
const T* item(const std::vector<T>& items, size_t index) {
  return index < items.size() ? &items[index] : nullptr;
}

const char* text_of(const std::string* text) { return text ? text->c_str() : nullptr; }

}  // namespace

forerun_error* forerun_options_create(forerun_options** options) {
  return create(options, [] { return forerun_options(); });
}

void forerun_options_free(forerun_options* options) { delete options; }

forerun_error* forerun_options_set(forerun_options* options, const char* key, const char* value) {
  return guarded([&] {
    set_option(given(options, "options")->load, given(key, "key"), given(value, "value"));
  });
}

forerun_error* forerun_options_set_shape(forerun_options* options, const char* input,
                                         const int64_t* shape, size_t rank) {
  return guarded([&] {
    given(options, "options")->load.shapes.push_back({input ? input : "", to_shape(shape, rank)});
  });
}

forerun_model::forerun_model(Model loaded) : model(std::move(loaded)) {
  for (const TensorInfo& input : model.inputs()) inputs.push_back({input});
  for (const TensorInfo& output : model.outputs()) outputs.push_back({output});
  for (const NamedTensor& part : model.state()) state_names.push_back(part.name);
}

forerun_error* forerun_model_load(const char* path, const forerun_options* options,
                                  forerun_model** model) {
  return create(model, [&] { return Model::load(given(path, "path"), or_defaults(options)); });
}

forerun_error* forerun_model_load_bytes(const void* bytes, size_t size,
                                        const forerun_options* options, forerun_model** model) {
  return create(model, [&] {
    const std::span content(static_cast<const std::byte*>(given(bytes, "bytes")), size);
    return Model::load(content, or_defaults(options));
  });
}

void forerun_model_free(forerun_model* model) { delete model; }

const char* forerun_model_format(const forerun_model* model) {
  return model->model.format().c_str();
}

const char* forerun_model_metadata_key(const forerun_model* model, size_t index) {
  const auto* entry = item(model->model.metadata(), index);
  return entry ? entry->first.c_str() : nullptr;
}

const char* forerun_model_metadata(const forerun_model* model, const char* key) {
  for (const auto& [name, text] : model->model.metadata()) {
    if (key != nullptr && name == key) return text.c_str();
  }
  return nullptr;
}

size_t forerun_model_input_count(const forerun_model* model) { return model->inputs.size(); }

size_t forerun_model_output_count(const forerun_model* model) { return model->outputs.size(); }

const forerun_info* forerun_model_input(const forerun_model* model, size_t index) {
  return item(model->inputs, index);
}

const forerun_info* forerun_model_output(const forerun_model* model, size_t index) {
  return item(model->outputs, index);
}

const char* forerun_model_state_name(const forerun_model* model, size_t index) {
  return text_of(item(model->state_names, index));
}

const char* forerun_info_name(const forerun_info* info) { return info->tensor.name.c_str(); }

int32_t forerun_info_type(const forerun_info* info) {
  return static_cast<int32_t>(info->tensor.dtype);
}

int32_t forerun_info_rank(const forerun_info* info) {
  return info->tensor.shape ? info->tensor.shape->rank() : -1;
}

const int64_t* forerun_info_shape(const forerun_info* info) {
  return info->tensor.shape ? info->tensor.shape->begin() : nullptr;
}

int32_t forerun_info_quantization(const forerun_info* info, float* scale, int32_t* zero_point) {
  const std::optional<Quantization>& quantization = info->tensor.quantization;
  if (quantization && scale) *scale = quantization->scale;
  if (quantization && zero_point) *zero_point = quantization->zero_point;
  return quantization ? 1 : 0;
}

const char* forerun_info_label(const forerun_info* info, size_t index) {
  return text_of(item(info->tensor.labels, index));
}
