// The functions of `keras.ops` that have further parameters than two operands.
#include "import/keras/functions/function.h"

namespace forerun::import::keras {
namespace {

constexpr Parameters reducing = {"x", "axis", "keepdims"};
constexpr Parameters along_last = {"x", {"axis", -1}};
constexpr Parameters converting = {"x", "dtype"};
constexpr Parameters pooling = {"inputs", "pool_size", "strides", "padding", "data_format"};

}  // namespace

PythonFunctions operation_functions() {
  static constexpr PythonFunction functions[] = {
      {"all", node("All"), reducing},
      {"amax", node("Max"), reducing},
      {"amin", node("Min"), reducing},
      {"any", node("Any"), reducing},
      {"argmax", node("Argmax"), reducing},
      {"argmin", node("Argmin"), reducing},
      {"logsumexp", node("Logsumexp"), reducing},
      {"max", node("Max"), reducing},
      {"mean", node("Mean"), reducing},
      {"min", node("Min"), reducing},
      {"prod", node("Prod"), reducing},
      {"std", node("Std"), reducing},
      {"sum", node("Sum"), reducing},
      {"var", node("Var"), reducing},

      {"argsort", node("Argsort"), along_last},
      {"glu", node("Glu"), along_last},
      {"log_softmax", node("LogSoftmax"), along_last},
      {"softmax", node("Softmax"), along_last},
      {"sort", node("Sort"), along_last},

      {"array", node("Array"), converting},
      {"cast", node("Cast"), converting},
      {"convert_to_tensor", node("ConvertToTensor"), converting},
      {"ones_like", node("OnesLike"), converting},
      {"zeros_like", node("ZerosLike"), converting},

      {"arange", same_as("tf.range"), {"start", "stop", {"step", 1}, "dtype"}},
      {"average_pool", node("AveragePool"), pooling},
      {"broadcast_to", same_as("tf.broadcast_to"), {"x", "shape"}},
      {"celu", node("Celu"), {"x", "alpha"}},
      {"clip", node("Clip"), {"x", "x_min", "x_max"}},
      {"concatenate", node("Concatenate"), {"xs", "axis"}},
      {"cumprod", node("Cumprod"), {"x", "axis", "dtype"}},
      {"cumsum", node("Cumsum"), {"x", "axis", "dtype"}},
      {"diff", node("Diff"), {"a", "n", "axis"}},
      {"dot", node("Dot"), {"x1", "x2"}},
      {"einsum", same_as("tf.einsum"), {"subscripts", "a", "b", "c"}},
      {"elu", node("Elu"), {"x", "alpha"}},
      {"expand_dims", node("ExpandDims"), {"x", "axis"}},
      {"flip", node("Flip"), {"x", "axis"}},
      {"full_like", node("FullLike"), {"x", "fill_value", "dtype"}},
      {"gelu", node("Gelu"), {"x", {"approximate", 1}}},
      {"get_item", node("GetItem"), {"x", "key"}},
      {"hard_swish", node("HardSilu")},
      {"hstack", node("Hstack"), {"xs"}},
      {"image.extract_patches",
       node("ExtractPatches"),
       {"images", "size", "strides", "dilation_rate", "padding", "data_format"}},
      {"image.resize", node("Resize"), {"images", "size", "interpolation", "antialias"}},
      {"image.rgb_to_grayscale", node("RGBToGrayscale"), {"images", "data_format"}},
      {"leaky_relu", node("LeakyRelu"), {"x", "negative_slope"}},
      {"matmul", node("Matmul"), {"x1", "x2"}},
      {"max_pool", node("MaxPool"), pooling},
      {"moments", node("Moments"), {"x", "axes", "keepdims"}},
      {"moveaxis", node("Moveaxis"), {"x", "source", "destination"}},
      {"norm", node("Norm"), {"x", "ord", "axis", "keepdims"}},
      {"normalize", node("Normalize"), {"x", {"axis", -1}, "order", "epsilon"}},
      {"one_hot", node("OneHot"), {"x", "num_classes", "axis", "dtype"}},
      {"ones", same_as("tf.ones"), {"shape", "dtype"}},
      {"pad", node("Pad"), {"x", "pad_width", "mode", "constant_values"}},
      {"ravel", node("Ravel")},
      {"repeat", node("Repeat"), {"x", "repeats", "axis"}},
      {"reshape", same_as("tf.reshape"), {"x", "newshape"}},
      {"roll", node("Roll"), {"x", "shift", "axis"}},
      {"round", node("Round"), {"x", "decimals"}},
      {"slice", same_as("tf.slice"), {"inputs", "start_indices", "shape"}},
      {"split", node("Split"), {"x", "indices_or_sections", "axis"}},
      {"squeeze", node("Squeeze"), {"x", "axis"}},
      {"stack", node("Stack"), {"x", "axis"}},
      {"swapaxes", node("Swapaxes"), {"x", "axis1", "axis2"}},
      {"swish", node("Silu")},
      {"take", node("Take"), {"x", "indices", "axis"}},
      {"take_along_axis", node("TakeAlongAxis"), {"x", "indices", "axis"}},
      {"tensordot", node("Tensordot"), {"x1", "x2", "axes"}},
      {"tile", node("Tile"), {"x", "repeats"}},
      {"top_k", node("TopK"), {"x", "k"}},
      {"transpose", node("Transpose"), {"x", "axes"}},
      {"tril", node("Tril"), {"x", "k"}},
      {"triu", node("Triu"), {"x", "k"}},
      {"unstack", node("Unstack"), {"x", "num", "axis"}},
      {"vstack", node("Vstack"), {"xs"}},
      {"where", node("Where"), {"condition", "x1", "x2"}},
      {"zeros", same_as("tf.zeros"), {"shape", "dtype"}},
  };
  return functions;
}

}  // namespace forerun::import::keras
