// The elements of tensors as text, for tables and for JSON.
#pragma once

#include <string>
#include <string_view>

#include "core/function_ref.h"
#include "forerun/tensor.h"

namespace forerun::io {

// Calls `take` for each element in row-major order. A number has the fewest digits that read back
// as the same value, a bool is "true" or "false", and a string is itself.
void for_each_text(const Tensor& tensor, FunctionRef<void(std::string_view)> take);

// In quotes and in ASCII, so that it cannot act on a terminal. What is not UTF-8 becomes U+FFFD.
std::string json_string(std::string_view text);

enum class Nesting : bool { flat, by_axis };

// JSON has no numbers that are not finite. They become "NaN", "Infinity" and "-Infinity", as in
// Protocol Buffers' JSON.
void append_json(std::string& json, const Tensor& tensor, Nesting nesting);

}  // namespace forerun::io
