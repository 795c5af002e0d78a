#include <chrono>
#include <memory>

#include "c_api/handles.h"

using namespace forerun;
using namespace forerun::c_api;

namespace {

std::vector<Tensor> in_order(const Model& model, const char* const* names,
                             std::span<forerun_tensor* const> inputs) {
  std::vector<Tensor> tensors;
  for (const forerun_tensor* input : inputs) tensors.push_back(readable(input));
  if (names == nullptr) return tensors;
  std::vector<NamedTensor> named;
  for (const Tensor& tensor : tensors)
    named.push_back({given(names[named.size()], "a name"), tensor});
  return model.arrange(named);
}

RunOptions run_options(const forerun_stop* stop, bool arranged) {
  RunOptions options{.arranged = arranged};
  if (stop != nullptr) options.stop = stop->source.get_token();
  if (stop != nullptr && stop->seconds > 0) {
    options.deadline = std::chrono::steady_clock::now() +
                       std::chrono::nanoseconds(static_cast<int64_t>(stop->seconds * 1e9));
  }
  return options;
}

}  // namespace

forerun_error* forerun_model_run(const forerun_model* model, const char* const* names,
                                 forerun_tensor* const* inputs, size_t input_count,
                                 forerun_tensor** outputs, size_t output_count,
                                 const forerun_stop* stop) {
  return guarded([&] {
    const Model& loaded = given(model, "model")->model;
    if (input_count > 0) given(inputs, "inputs");
    const std::span places(given(outputs, "outputs"), output_count);
    std::vector<Tensor> results;
    for (const forerun_tensor* place : places) results.push_back(place ? place->tensor : Tensor());
    loaded.run(in_order(loaded, names, {inputs, input_count}), results,
               run_options(stop, names != nullptr));

    // The caller may write to what it gets, so that cannot be a view of the model's own cache.
    std::vector<std::unique_ptr<forerun_tensor>> made(output_count);
    for (size_t index = 0; index < output_count; ++index) {
      const Tensor& result = results[index];
      if (places[index] != nullptr) continue;
      made[index] = std::make_unique<forerun_tensor>(
          forerun_tensor{(result.is_shared() ? result.clone() : result).contiguous()});
    }
    for (size_t index = 0; index < output_count; ++index) {
      if (made[index]) places[index] = made[index].release();
    }
  });
}

forerun_error* forerun_stop_create(double seconds, forerun_stop** stop) {
  return create(stop, [&] {
    if (!(seconds >= 0 && seconds <= 1e9)) misuse("`seconds` is {}, expected 0 to 1e9", seconds);
    return forerun_stop{std::stop_source(), seconds};
  });
}

void forerun_stop_request(forerun_stop* stop) { stop->source.request_stop(); }

void forerun_stop_free(forerun_stop* stop) { delete stop; }

int32_t forerun_model_has_state(const forerun_model* model) {
  return model->model.has_state() ? 1 : 0;
}

forerun_error* forerun_model_reset_state(forerun_model* model) {
  return guarded([&] { given(model, "model")->model.reset_state(); });
}

forerun_error* forerun_model_clone(const forerun_model* model, forerun_model** clone) {
  return create(clone, [&] { return given(model, "model")->model.clone(); });
}

forerun_error* forerun_model_state(const forerun_model* model, const char* name,
                                   forerun_tensor** tensor) {
  return create(tensor, [&] {
    for (const NamedTensor& part : given(model, "model")->model.state()) {
      if (part.name == given(name, "name")) return forerun_tensor{part.tensor.contiguous()};
    }
    misuse("the model has no state \"{}\"", given(name, "name"));
  });
}

forerun_error* forerun_model_set_state(forerun_model* model, const char* name,
                                       const forerun_tensor* tensor) {
  return guarded([&] {
    given(model, "model")->model.set_state({{given(name, "name"), readable(tensor)}});
  });
}
