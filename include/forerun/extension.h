// The C interface by which a shared library supplies operators. The library exports
// `forerun_extension` and links to nothing of Forerun's. In C++, see forerun/extension.hpp.
#pragma once

// NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C.
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  FORERUN_EXTENSION_VERSION = 1,
  FORERUN_MAX_RANK = 8,
  FORERUN_UNKNOWN = -1,  // A rank or an extent that is not known yet.
  FORERUN_MESSAGE_SIZE = 512,
};

typedef enum ForerunDType {
  FORERUN_FLOAT16,
  FORERUN_FLOAT32,
  FORERUN_FLOAT64,
  FORERUN_INT8,
  FORERUN_INT16,
  FORERUN_INT32,
  FORERUN_INT64,
  FORERUN_UINT8,
  FORERUN_UINT16,
  FORERUN_UINT32,
  FORERUN_UINT64,
  FORERUN_BOOL,
} ForerunDType;

// Elements lie in row-major order with no gaps. Only an output's may be written.
typedef struct ForerunTensor {
  const char* name;  // Of a weight. Otherwise empty.
  int32_t dtype;     // A ForerunDType.
  int32_t rank;
  int64_t shape[FORERUN_MAX_RANK];
  void* data;  // Null where the value is not known yet.
} ForerunTensor;

typedef struct ForerunAttribute {
  const char* name;
  const char* text;  // Ends with a zero, and may hold others.
  size_t text_size;
  const double* numbers;  // The value, if that is a number, a boolean or a list of them.
  size_t number_count;
} ForerunAttribute;

// One layer of a model file. All that it points to stays valid until `destroy` returns.
typedef struct ForerunLayer {
  const char* name;
  const char* kind;
  const ForerunAttribute* attributes;
  size_t attribute_count;
  const ForerunTensor* weights;
  size_t weight_count;
  size_t input_count;
  // What the file says of the outputs. `create` may raise their number, which some formats omit.
  const ForerunTensor* declared_outputs;
  size_t declared_output_count;
  size_t output_count;
} ForerunLayer;

typedef struct ForerunCall {
  const ForerunTensor* inputs;
  size_t input_count;
  ForerunTensor* outputs;
  size_t output_count;
} ForerunCall;

// A function gives 0 on success. Otherwise it writes the cause into `message`, which has room for
// FORERUN_MESSAGE_SIZE bytes. Several threads may be in `infer` and `compute` at once.
typedef struct ForerunOperator {
  const char* name;  // What it matches. See `CustomOperator` in forerun/custom_operator.h.
  // Sets `state` up for one layer. This and `destroy` may be null.
  int (*create)(ForerunLayer* layer, void** state, char* message);
  // Sets the type, rank and shape of each output. It is called at load, when only constants have
  // data and ranks and extents may be unknown, and then before each `compute`, with everything
  // known. What it states at load must hold in every run.
  int (*infer)(void* state, const ForerunCall* call, char* message);
  // Fills the outputs, which Forerun has allocated.
  int (*compute)(void* state, const ForerunCall* call, char* message);
  void (*destroy)(void* state);
} ForerunOperator;

typedef struct ForerunExtension {
  int32_t version;  // FORERUN_EXTENSION_VERSION. This member comes first in every version.
  const ForerunOperator* operators;
  size_t operator_count;
} ForerunExtension;

// The library's entry point. The result must stay valid while the library is loaded.
__attribute__((visibility("default"))) const ForerunExtension* forerun_extension(void);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size)
