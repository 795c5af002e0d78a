#include "import/openvino/means.h"

#include <map>

#include "graph/arithmetic.h"
#include "graph/arrange.h"

namespace forerun::import::openvino {

// Without a name it is the first picture, or else the first input.
size_t preprocessed_input(pugi::xml_node element, const Network& network) {
  const std::string_view name = text_of(element, "reference-layer-name");
  std::optional<size_t> first;
  for (size_t index = 0; index < network.layers.size(); ++index) {
    const IrLayer& layer = network.layers[index];
    if (!layer.is_parameter()) continue;
    if (name.empty() ? layer.outputs[0].shape.rank() == 4 : layer.name == name) return index;
    if (!first && name.empty()) first = index;
  }
  if (!first) invalid(R"(<pre-process> refers to "{}", which is no input)", name);
  return *first;
}

Value subtract_means(pugi::xml_node element, Weights& weights, Value x) {
  Builder& builder = x.builder();
  const int axis = x.rank() == 3 ? 0 : 1;  // Three axes are one picture.
  const int64_t channels = x.extent(axis);
  const Shape plane = x.shape().slice(axis + 1, x.rank());
  const std::string precision = attributes_of(element).text("mean-precision", "FP32");
  std::map<int64_t, Value> means;
  int64_t id = -1;
  for (const pugi::xml_node channel : element.children("channel")) {
    id = attributes_of(channel).integer("id", id + 1);
    if (id < 0 || id >= channels) invalid("{} has no channel {}", x.type(), id);
    if (attributes_of(channel.child("scale")).real("value", 1) != 1) {
      unsupported("a scale, which versions of OpenVINO treat differently, is not supported");
    }
    if (channel.child("mean").empty()) continue;
    const Attributes mean = attributes_of(channel.child("mean"));
    means[id] = mean.has("size") ? weights.read(builder, mean, precision, plane)
                                 : builder.constant(Tensor::of<float>(
                                       Shape::filled(plane.rank(), 1), {mean.real("value")}));
  }
  if (means.empty()) return x;
  if (std::ssize(means) != channels)
    invalid("{} of {} channels have a mean", means.size(), channels);
  Values planes;
  for (const auto& [channel, mean] : means) planes.push_back(cast(mean, x.dtype()));
  return x - stack(planes, 0);
}

}  // namespace forerun::import::openvino
