/* Forerun for C99, and for any language that can call C.
 *
 * Every type is a handle, and later versions only add functions and constants, so a compiled
 * program keeps working. A function that can fail gives an error, or null on success. What a
 * function makes is the caller's to free, and freeing null does nothing. Texts are UTF-8, and one
 * that a handle gives lives as long as the handle. Any number of threads may run one model at once.
 */
#ifndef FORERUN_C_API_H
#define FORERUN_C_API_H

#include <stddef.h>
#include <stdint.h>

#include "forerun/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using) */
typedef struct forerun_error forerun_error;
typedef struct forerun_options forerun_options;
typedef struct forerun_model forerun_model;
typedef struct forerun_info forerun_info;
typedef struct forerun_tensor forerun_tensor;
typedef struct forerun_stop forerun_stop;
/* NOLINTEND(modernize-use-using) */

/* "0.1.0" */
FORERUN_API const char* forerun_version(void);

/* ---- Errors ---- */

enum {
  FORERUN_ERROR_USAGE = 1,         /* The caller's arguments or tensors are wrong. */
  FORERUN_ERROR_INVALID_MODEL = 2, /* The file is unreadable or contradicts itself. */
  FORERUN_ERROR_UNSUPPORTED = 3,   /* The model is valid, but Forerun cannot compute it rightly. */
  FORERUN_ERROR_LIMIT = 4,         /* A size is past a limit, or memory has run out. */
  FORERUN_ERROR_DEVICE = 5,
  FORERUN_ERROR_CANCELLED = 6,
  FORERUN_ERROR_TIMED_OUT = 7,
  FORERUN_ERROR_OTHER = 100
};

FORERUN_API int32_t forerun_error_kind(const forerun_error* error);
FORERUN_API const char* forerun_error_message(const forerun_error* error);
FORERUN_API void forerun_error_free(forerun_error* error);

/* ---- Tensors, whose elements lie in row-major order with no gaps ---- */

enum {
  FORERUN_TYPE_FLOAT16 = 0,
  FORERUN_TYPE_FLOAT32 = 1,
  FORERUN_TYPE_FLOAT64 = 2,
  FORERUN_TYPE_INT8 = 3,
  FORERUN_TYPE_INT16 = 4,
  FORERUN_TYPE_INT32 = 5,
  FORERUN_TYPE_INT64 = 6,
  FORERUN_TYPE_UINT8 = 7,
  FORERUN_TYPE_UINT16 = 8,
  FORERUN_TYPE_UINT32 = 9,
  FORERUN_TYPE_UINT64 = 10,
  FORERUN_TYPE_BOOL = 11, /* One byte, which is true unless it is 0. */
  FORERUN_TYPE_BFLOAT16 = 12,
  FORERUN_TYPE_STRING = 13
};

/* Zeros, or empty strings. */
FORERUN_API forerun_error* forerun_tensor_create(int32_t type, const int64_t* shape, size_t rank,
                                                 forerun_tensor** tensor);
/* Numbers in the caller's memory, without a copy. That must outlive the tensor. */
FORERUN_API forerun_error* forerun_tensor_wrap(int32_t type, const int64_t* shape, size_t rank,
                                               void* data, size_t bytes, forerun_tensor** tensor);
FORERUN_API void forerun_tensor_free(forerun_tensor* tensor);

FORERUN_API int32_t forerun_tensor_type(const forerun_tensor* tensor);
FORERUN_API size_t forerun_tensor_rank(const forerun_tensor* tensor);
FORERUN_API const int64_t* forerun_tensor_shape(const forerun_tensor* tensor);
FORERUN_API size_t forerun_tensor_count(const forerun_tensor* tensor);
/* Null for strings. */
FORERUN_API void* forerun_tensor_data(const forerun_tensor* tensor);

/* One element of a tensor of strings, which also ends in a zero byte, or null if there is no such
 * element. `size` may be null. */
FORERUN_API const char* forerun_tensor_string(const forerun_tensor* tensor, size_t index,
                                              size_t* size);
FORERUN_API forerun_error* forerun_tensor_set_string(forerun_tensor* tensor, size_t index,
                                                     const char* text, size_t size);

/* ---- Loading ---- */

FORERUN_API forerun_error* forerun_options_create(forerun_options** options);
FORERUN_API void forerun_options_free(forerun_options* options);
/* The keys are "weights", "signature", "device", "precision", "threads", "memory_limit" (in bytes)
 * and "seed". Each use of "input", "output" or "extension" adds one. */
FORERUN_API forerun_error* forerun_options_set(forerun_options* options, const char* key,
                                               const char* value);
/* A shape for an input, in place of the file's. An extent of -1 is free. */
FORERUN_API forerun_error* forerun_options_set_shape(forerun_options* options, const char* input,
                                                     const int64_t* shape, size_t rank);

/* `options` may be null. The model needs neither them nor its file or bytes afterwards. */
FORERUN_API forerun_error* forerun_model_load(const char* path, const forerun_options* options,
                                              forerun_model** model);
FORERUN_API forerun_error* forerun_model_load_bytes(const void* bytes, size_t size,
                                                    const forerun_options* options,
                                                    forerun_model** model);
FORERUN_API void forerun_model_free(forerun_model* model);

/* ---- Describing. What is asked for by an index or a key is null if there is no such thing. ----
 */

/* "Keras 2.4.0 HDF5" */
FORERUN_API const char* forerun_model_format(const forerun_model* model);
FORERUN_API const char* forerun_model_metadata_key(const forerun_model* model, size_t index);
FORERUN_API const char* forerun_model_metadata(const forerun_model* model, const char* key);

FORERUN_API size_t forerun_model_input_count(const forerun_model* model);
FORERUN_API size_t forerun_model_output_count(const forerun_model* model);
/* These belong to the model. */
FORERUN_API const forerun_info* forerun_model_input(const forerun_model* model, size_t index);
FORERUN_API const forerun_info* forerun_model_output(const forerun_model* model, size_t index);

FORERUN_API const char* forerun_info_name(const forerun_info* info);
FORERUN_API int32_t forerun_info_type(const forerun_info* info);
/* -1 where the file leaves the rank open. The shape is then null. A free extent is -1. */
FORERUN_API int32_t forerun_info_rank(const forerun_info* info);
FORERUN_API const int64_t* forerun_info_shape(const forerun_info* info);
/* Gives 1 and sets both if an integer q stands for scale * (q - zero_point), and else 0. */
FORERUN_API int32_t forerun_info_quantization(const forerun_info* info, float* scale,
                                              int32_t* zero_point);
/* What an index of the last axis stands for. */
FORERUN_API const char* forerun_info_label(const forerun_info* info, size_t index);

/* ---- Running ---- */

/* `names` says which input each tensor is. If it is null, they are in the model's order.
 * `outputs` has a place for each of the model's. One that holds a tensor is written to, and a null
 * one gets a new tensor if the run succeeds. `stop` may be null. */
FORERUN_API forerun_error* forerun_model_run(const forerun_model* model, const char* const* names,
                                             forerun_tensor* const* inputs, size_t input_count,
                                             forerun_tensor** outputs, size_t output_count,
                                             const forerun_stop* stop);

/* Ends the runs that it is given to: when any thread asks for that, or `seconds` after each has
 * begun, unless that is 0. The model's state then stays as it was. */
FORERUN_API forerun_error* forerun_stop_create(double seconds, forerun_stop** stop);
FORERUN_API void forerun_stop_request(forerun_stop* stop);
FORERUN_API void forerun_stop_free(forerun_stop* stop);

/* ---- State ---- */

/* 1 if the model carries state from one run to the next, and else 0. */
FORERUN_API int32_t forerun_model_has_state(const forerun_model* model);
FORERUN_API forerun_error* forerun_model_reset_state(forerun_model* model);
/* Another handle on the same weights, with a state of its own that starts as a copy. */
FORERUN_API forerun_error* forerun_model_clone(const forerun_model* model, forerun_model** clone);
/* The parts of the state have names. One that is read or set is copied. */
FORERUN_API const char* forerun_model_state_name(const forerun_model* model, size_t index);
FORERUN_API forerun_error* forerun_model_state(const forerun_model* model, const char* name,
                                               forerun_tensor** tensor);
FORERUN_API forerun_error* forerun_model_set_state(forerun_model* model, const char* name,
                                                   const forerun_tensor* tensor);

#ifdef __cplusplus
}
#endif

#endif
