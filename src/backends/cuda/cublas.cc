// Matrix products by cuBLASLt. It is column-major, so it is given c' = b' a'.
#include <cublasLt.h>

#include "backends/cuda/routines.h"
#include "core/fail.h"

namespace forerun::cuda {
namespace {

constexpr uint64_t most_workspace_bytes = 32 << 20;

struct CublasApi {
  SharedLibrary library{fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR), "cuBLASLt"};
  Symbol<decltype(cublasLtGetStatusString)> error_text{library, "cublasLtGetStatusString"};
  Symbol<decltype(cublasLtCreate)> create{library, "cublasLtCreate"};
  Symbol<decltype(cublasLtMatmulDescInit_internal)> describe{library,
                                                             "cublasLtMatmulDescInit_internal"};
  Symbol<decltype(cublasLtMatmulDescSetAttribute)> set{library, "cublasLtMatmulDescSetAttribute"};
  Symbol<decltype(cublasLtMatrixLayoutInit_internal)> lay_out{library,
                                                              "cublasLtMatrixLayoutInit_internal"};
  Symbol<decltype(cublasLtMatmulPreferenceInit_internal)> prefer{
      library, "cublasLtMatmulPreferenceInit_internal"};
  Symbol<decltype(cublasLtMatmulPreferenceSetAttribute)> set_preference{
      library, "cublasLtMatmulPreferenceSetAttribute"};
  Symbol<decltype(cublasLtMatmulAlgoGetHeuristic)> choose{library,
                                                          "cublasLtMatmulAlgoGetHeuristic"};
  Symbol<decltype(cublasLtMatmul)> multiply{library, "cublasLtMatmul"};

  void check(cublasStatus_t status) const {
    if (status == CUBLAS_STATUS_ALLOC_FAILED) cuda::check(CUDA_ERROR_OUT_OF_MEMORY, "cuBLASLt");
    if (status != CUBLAS_STATUS_SUCCESS)
      fail(Error::Kind::device, "cuBLASLt failed: {}", error_text(status));
  }
};

cublasLtEpilogue_t epilogue_of(const gpu::FusedProduct& fused) {
  if (fused.activation == Function::relu()) return CUBLASLT_EPILOGUE_RELU_BIAS;
  // Its GELU is the one by tanh, which is within 5e-4 of the exact one: less than float16 shows
  // at 1.
  const bool is_gelu =
      fused.activation.kind == Function::gelu_tanh || fused.activation.kind == Function::gelu;
  return is_gelu && fused.dtype == DType::float16 ? CUBLASLT_EPILOGUE_GELU_BIAS
                                                  : CUBLASLT_EPILOGUE_BIAS;
}

class Multiplication final : public Routine {
 public:
  Multiplication(const CublasApi& api, cublasLtHandle_t handle, const gpu::FusedProduct& fused)
      : api_(api), handle_(handle) {
    const cublasLtEpilogue_t epilogue = epilogue_of(fused);
    name = "cuBLASLt";
    activates = epilogue != CUBLASLT_EPILOGUE_BIAS;
    api.check(api.describe(&operation_, sizeof operation_, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    api.check(api.set(&operation_, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
    const auto lay_out = [&](cublasLtMatrixLayoutOpaque_t& layout, int64_t rows, int64_t columns) {
      const cudaDataType type = fused.dtype == DType::float16 ? CUDA_R_16F : CUDA_R_32F;
      api.check(api.lay_out(&layout, sizeof layout, type, columns, rows, columns));
    };
    lay_out(a_, fused.product.rows, fused.product.depth);
    lay_out(b_, fused.product.depth, fused.product.columns);
    lay_out(c_, fused.product.rows, fused.product.columns);
  }

  bool choose_algorithm() {
    cublasLtMatmulPreferenceOpaque_t preference;
    api_.check(api_.prefer(&preference, sizeof preference));
    api_.check(api_.set_preference(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                   &most_workspace_bytes, sizeof most_workspace_bytes));
    int found = 0;
    const cublasStatus_t status =
        api_.choose(handle_, &operation_, &b_, &a_, &c_, &c_, &preference, 1, &choice_, &found);
    workspace_bytes = choice_.workspaceSize;
    return status == CUBLAS_STATUS_SUCCESS && found > 0;
  }

  void launch(std::span<void* const> operands, CUstream stream) const override {
    const bool adds = operands.size() > residual;
    const float one = 1, residual_scale = adds ? 1 : 0;
    api_.check(api_.set(&operation_, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                        static_cast<const void*>(&operands[bias]), sizeof(void*)));
    api_.check(api_.multiply(handle_, &operation_, &one, operands[b], &b_, operands[a], &a_,
                             &residual_scale, operands[adds ? residual : result], &c_,
                             operands[result], &c_, &choice_.algo, operands[workspace],
                             workspace_bytes, stream));
  }

 private:
  const CublasApi& api_;
  cublasLtHandle_t handle_;
  mutable cublasLtMatmulDescOpaque_t operation_;
  mutable cublasLtMatrixLayoutOpaque_t a_, b_, c_;
  cublasLtMatmulHeuristicResult_t choice_{};
};

class Cublas final : public Library {
 public:
  Cublas() { api_.check(api_.create(&handle_)); }

  std::shared_ptr<const Routine> find(const gpu::FusedProduct& product) override {
    auto routine = std::make_shared<Multiplication>(api_, handle_, product);
    return routine->choose_algorithm() ? routine : nullptr;
  }

 private:
  CublasApi api_;
  cublasLtHandle_t handle_ = nullptr;
};

}  // namespace

std::unique_ptr<Library> open_cublas() { return std::make_unique<Cublas>(); }

}  // namespace forerun::cuda
