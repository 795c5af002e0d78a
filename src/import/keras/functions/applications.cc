// The other functions of Keras: its activations, its noise, and how its networks prepare pictures.
#include "import/keras/functions/function.h"

namespace forerun::import::keras {
namespace {

// Each framework that the networks were first trained in had its own way.
enum Convention : uint8_t { caffe, tensorflow_slim, torch, built_in };

template <Convention How>
Values prepared(const Call& call) {
  const bool channels_first = call.channels_first();
  const Value x = as_float(first_argument(call));
  const auto per_channel = [&](std::initializer_list<double> numbers) {
    const Shape shape = channels_first ? Shape{3, 1, 1} : Shape{3};
    return cast(call.builder().constant(Tensor::of<double>(shape, numbers)), x.dtype());
  };
  switch (How) {
    case caffe:
      return {reverse(x, channels_first ? -3 : -1) - per_channel({103.939, 116.779, 123.68})};
    case tensorflow_slim: return {x / 127.5 - 1};
    case torch:
      return {(x / 255 - per_channel({0.485, 0.456, 0.406})) / per_channel({0.229, 0.224, 0.225})};
    default: return {first_argument(call)};
  }
}

Values prepared_by_mode(const Call& call) {
  const Config& mode = call.config["mode"];
  if (mode.equals("tf")) return prepared<tensorflow_slim>(call);
  if (mode.equals("torch")) return prepared<torch>(call);
  if (mode && !mode.equals("caffe")) mode.expected("caffe, tf or torch");
  return prepared<caffe>(call);
}

constexpr Parameters pictures = {"x", "data_format"};

}  // namespace

PythonFunctions application_functions() {
  static constexpr PythonFunction functions[] = {
      {"activations.celu", activated, {"x", "alpha"}},
      {"activations.elu", activated, {"x", "alpha"}},
      {"activations.exponential", activated},
      {"activations.gelu", activated, {"x", "approximate"}},
      {"activations.hard_sigmoid", activated},
      {"activations.hard_silu", activated},
      {"activations.hard_swish", activated},
      {"activations.hard_tanh", activated},
      {"activations.leaky_relu", activated, {"x", "negative_slope"}},
      {"activations.linear", activated},
      {"activations.log_sigmoid", activated},
      {"activations.log_softmax", activated, {"x", "axis"}},
      {"activations.mish", activated},
      {"activations.relu",
       node("ReLU"),
       {"x", attribute("alpha", "negative_slope"), "max_value", "threshold"}},
      {"activations.relu6", activated},
      {"activations.selu", activated},
      {"activations.sigmoid", activated},
      {"activations.silu", activated},
      {"activations.softmax", activated, {"x", "axis"}},
      {"activations.softplus", activated},
      {"activations.softsign", activated},
      {"activations.swish", activated},
      {"activations.tanh", activated},

      {"random.dropout", same_as("tf.nn.dropout"), {"inputs", "rate", "noise_shape", "seed"}},
      {"random.normal",
       same_as("tf.random.normal"),
       {"shape", {"mean", 0}, {"stddev", 1}, "dtype", "seed"}},
      {"random.uniform",
       same_as("tf.random.uniform"),
       {"shape", "minval", "maxval", "dtype", "seed"}},

      {"applications.convnext.preprocess_input", prepared<built_in>, pictures},
      {"applications.densenet.preprocess_input", prepared<torch>, pictures},
      {"applications.efficientnet.preprocess_input", prepared<built_in>, pictures},
      {"applications.efficientnet_v2.preprocess_input", prepared<built_in>, pictures},
      {"applications.imagenet_utils.preprocess_input",
       prepared_by_mode,
       {"x", "data_format", "mode"}},
      {"applications.inception_resnet_v2.preprocess_input", prepared<tensorflow_slim>, pictures},
      {"applications.inception_v3.preprocess_input", prepared<tensorflow_slim>, pictures},
      {"applications.mobilenet.preprocess_input", prepared<tensorflow_slim>, pictures},
      {"applications.mobilenet_v2.preprocess_input", prepared<tensorflow_slim>, pictures},
      {"applications.mobilenet_v3.preprocess_input", prepared<built_in>, pictures},
      {"applications.nasnet.preprocess_input", prepared<tensorflow_slim>, pictures},
      {"applications.regnet.preprocess_input", prepared<built_in>, pictures},
      {"applications.resnet.preprocess_input", prepared<caffe>, pictures},
      {"applications.resnet50.preprocess_input", prepared<caffe>, pictures},
      {"applications.resnet_rs.preprocess_input", prepared<built_in>, pictures},
      {"applications.resnet_v2.preprocess_input", prepared<tensorflow_slim>, pictures},
      {"applications.vgg16.preprocess_input", prepared<caffe>, pictures},
      {"applications.vgg19.preprocess_input", prepared<caffe>, pictures},
      {"applications.xception.preprocess_input", prepared<tensorflow_slim>, pictures},
  };
  return functions;
}

}  // namespace forerun::import::keras
