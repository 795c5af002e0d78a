// Convolutions by cuDNN, channels-last and with the bias, the residual and ReLU in the same kernel.
#include <cudnn.h>

#include <algorithm>

#include "backends/cuda/routines.h"
#include "core/fail.h"

namespace forerun::cuda {
namespace {

// The only algorithm that takes a bias without an activation.
constexpr cudnnConvolutionFwdAlgo_t algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;

struct CudnnApi {
  SharedLibrary library{fmt::format("libcudnn.so.{}", CUDNN_MAJOR), "cuDNN"};
  Symbol<decltype(cudnnGetErrorString)> error_text{library, "cudnnGetErrorString"};
  Symbol<decltype(cudnnCreate)> create{library, "cudnnCreate"};
  Symbol<decltype(cudnnSetStream)> set_stream{library, "cudnnSetStream"};
  Symbol<decltype(cudnnSetTensor4dDescriptor)> set_tensor{library, "cudnnSetTensor4dDescriptor"};
  Symbol<decltype(cudnnSetFilter4dDescriptor)> set_filter{library, "cudnnSetFilter4dDescriptor"};
  Symbol<decltype(cudnnSetConvolution2dDescriptor)> set_window{library,
                                                               "cudnnSetConvolution2dDescriptor"};
  Symbol<decltype(cudnnSetConvolutionMathType)> set_math{library, "cudnnSetConvolutionMathType"};
  Symbol<decltype(cudnnSetActivationDescriptor)> set_activation{library,
                                                                "cudnnSetActivationDescriptor"};
  Symbol<decltype(cudnnGetConvolutionForwardWorkspaceSize)> workspace_size{
      library, "cudnnGetConvolutionForwardWorkspaceSize"};
  Symbol<decltype(cudnnConvolutionBiasActivationForward)> convolve{
      library, "cudnnConvolutionBiasActivationForward"};

  void check(cudnnStatus_t status) const {
    if (status != CUDNN_STATUS_SUCCESS)
      fail(Error::Kind::device, "cuDNN failed: {}", error_text(status));
  }

  // `kind` is "Tensor", "Filter", "Convolution" or "Activation".
  template <class Handle>
  Owned<Handle> make_descriptor(std::string_view kind) const {
    const std::string maker = fmt::format("cudnnCreate{}Descriptor", kind);
    const std::string destroyer = fmt::format("cudnnDestroy{}Descriptor", kind);
    const auto destroy =
        reinterpret_cast<cudnnStatus_t (*)(Handle)>(library.find(destroyer.c_str()));
    Handle handle = nullptr;
    check(Symbol<cudnnStatus_t(Handle*)>{library, maker.c_str()}(&handle));
    return {handle, destroy};
  }
};

class Convolution final : public Routine {
 public:
  Convolution(const CudnnApi& api, cudnnHandle_t handle, const gpu::FusedProduct& fused)
      : api_(api), handle_(handle) {
    name = "cuDNN";
    activates = fused.activation == Function::relu();
    transposes_b = true;
    const gpu::Product& product = fused.product;
    const WindowAxis &down = (*product.window)[1], &across = (*product.window)[2];
    const int64_t images = product.rows / product.window->output_pixels();
    const cudnnDataType_t type = fused.dtype == DType::float16 ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
    // All sizes fit an int, as tensors on the device do.
    const auto describe = [&](auto& set, auto* descriptor, auto first, auto second, auto... sizes) {
      api.check(set(descriptor, first, second, static_cast<int>(sizes)...));
    };
    describe(api.set_tensor, x_.get(), CUDNN_TENSOR_NHWC, type, images, product.channels(),
             down.input, across.input);
    describe(api.set_tensor, y_.get(), CUDNN_TENSOR_NHWC, type, images, product.columns,
             down.output, across.output);
    describe(api.set_tensor, bias_.get(), CUDNN_TENSOR_NHWC, type, 1, product.columns, 1, 1);
    describe(api.set_filter, filter_.get(), type, CUDNN_TENSOR_NHWC, product.columns,
             product.channels(), down.taps, across.taps);
    const auto set_window = [&](auto... sizes) {
      api.check(api.set_window(window_.get(), static_cast<int>(sizes)..., CUDNN_CROSS_CORRELATION,
                               CUDNN_DATA_FLOAT));
    };
    set_window(down.pad_before, across.pad_before, down.stride, across.stride, down.dilation,
               across.dilation);
    api.check(api.set_math(window_.get(),
                           type == CUDNN_DATA_HALF ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH));
    api.check(api.set_activation(activation_.get(),
                                 activates ? CUDNN_ACTIVATION_RELU : CUDNN_ACTIVATION_IDENTITY,
                                 CUDNN_PROPAGATE_NAN, 0));
  }

  bool find_workspace() {
    return api_.workspace_size(handle_, x_.get(), filter_.get(), window_.get(), y_.get(), algorithm,
                               &workspace_bytes) == CUDNN_STATUS_SUCCESS;
  }

  void launch(std::span<void* const> operands, CUstream stream) const override {
    const bool adds = operands.size() > residual;
    const float one = 1, residual_scale = adds ? 1 : 0;
    api_.check(api_.set_stream(handle_, stream));
    api_.check(api_.convolve(handle_, &one, x_.get(), operands[a], filter_.get(), operands[b],
                             window_.get(), algorithm, operands[workspace], workspace_bytes,
                             &residual_scale, y_.get(), operands[adds ? residual : result],
                             bias_.get(), operands[bias], activation_.get(), y_.get(),
                             operands[result]));
  }

 private:
  const CudnnApi& api_;
  cudnnHandle_t handle_;
  Owned<cudnnTensorDescriptor_t> x_ = api_.make_descriptor<cudnnTensorDescriptor_t>("Tensor");
  Owned<cudnnTensorDescriptor_t> y_ = api_.make_descriptor<cudnnTensorDescriptor_t>("Tensor");
  Owned<cudnnTensorDescriptor_t> bias_ = api_.make_descriptor<cudnnTensorDescriptor_t>("Tensor");
  Owned<cudnnFilterDescriptor_t> filter_ = api_.make_descriptor<cudnnFilterDescriptor_t>("Filter");
  Owned<cudnnConvolutionDescriptor_t> window_ =
      api_.make_descriptor<cudnnConvolutionDescriptor_t>("Convolution");
  Owned<cudnnActivationDescriptor_t> activation_ =
      api_.make_descriptor<cudnnActivationDescriptor_t>("Activation");
};

// cuDNN pads both ends alike.
bool is_padded_evenly(const WindowAxis& axis) {
  const int64_t slack = axis.input + 2 * axis.pad_before - axis.span();
  return axis.pad_before >= 0 && slack >= 0 && axis.output == slack / axis.stride + 1;
}

class Cudnn final : public Library {
 public:
  Cudnn() { api_.check(api_.create(&handle_)); }

  std::shared_ptr<const Routine> find(const gpu::FusedProduct& product) override {
    const WindowGeometry& window = *product.product.window;
    const bool is_flat = window[0].input == 1 && window[0].output == 1 && window[0].taps == 1;
    if (!is_flat || !std::all_of(window.begin(), window.end(), is_padded_evenly)) return nullptr;
    auto routine = std::make_shared<Convolution>(api_, handle_, product);
    return routine->find_workspace() ? routine : nullptr;
  }

 private:
  CudnnApi api_;
  cudnnHandle_t handle_ = nullptr;
};

}  // namespace

std::unique_ptr<Library> open_cudnn() { return std::make_unique<Cudnn>(); }

}  // namespace forerun::cuda
