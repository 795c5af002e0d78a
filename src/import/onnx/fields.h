// The numbers of the fields and of the enums of ONNX's protocol buffers.
#pragma once

#include <cstdint>

#include "forerun/dtype.h"

namespace forerun::import::onnx {

namespace model_field {
inline constexpr uint32_t ir_version = 1, producer_name = 2, producer_version = 3, doc_string = 6,
                          graph = 7, opset_import = 8, metadata_props = 14, functions = 25;
}
namespace opset_field {
inline constexpr uint32_t domain = 1, version = 2;
}
namespace entry_field {
inline constexpr uint32_t key = 1, value = 2;
}
namespace graph_field {
inline constexpr uint32_t node = 1, name = 2, initializer = 5, input = 11, output = 12,
                          sparse_initializer = 15;
}
namespace function_field {
inline constexpr uint32_t name = 1, input = 4, output = 5, node = 7, opset_import = 9, domain = 10,
                          attribute_proto = 11, overload = 13;
}
namespace node_field {
inline constexpr uint32_t input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7,
                          overload = 8;
}
namespace attribute_field {
inline constexpr uint32_t name = 1, real = 2, integer = 3, text = 4, tensor = 5, graph = 6,
                          reals = 7, integers = 8, texts = 9, type = 20, reference = 21,
                          sparse_tensor = 22;
}
namespace value_info_field {
inline constexpr uint32_t name = 1, type = 2;
}
namespace type_field {
inline constexpr uint32_t tensor_type = 1;
}
namespace tensor_type_field {
inline constexpr uint32_t elem_type = 1, shape = 2;
}
namespace shape_field {
inline constexpr uint32_t dim = 1;
}
namespace dimension_field {
inline constexpr uint32_t value = 1, param = 2;
}
namespace tensor_field {
inline constexpr uint32_t dims = 1, data_type = 2, segment = 3, float_data = 4, int32_data = 5,
                          string_data = 6, int64_data = 7, name = 8, raw_data = 9, double_data = 10,
                          uint64_data = 11, external_data = 13, data_location = 14;
}
namespace sparse_tensor_field {
inline constexpr uint32_t values = 1, indices = 2, dims = 3;
}

// AttributeProto.AttributeType
namespace attribute_type {
inline constexpr int real = 1, integer = 2, text = 3, tensor = 4, graph = 5, reals = 6,
                     integers = 7, texts = 8, sparse_tensor = 11;
}
// TensorProto.DataLocation
inline constexpr int external_location = 1;
// TensorProto.DataType, from 1 on, and then its other members.
inline constexpr DType dtypes_by_code[] = {
    DType::float32, DType::uint8,  DType::int8,   DType::uint16,  DType::int16,
    DType::int32,   DType::int64,  DType::string, DType::boolean, DType::float16,
    DType::float64, DType::uint32, DType::uint64};
namespace data_type {
inline constexpr int complex64 = 14, complex128 = 15, bfloat16 = 16, uint4 = 21, int4 = 22,
                     uint2 = 25, int2 = 26;
}

}  // namespace forerun::import::onnx
