// Tensors that share a storage, on a graph whose values never change.
//
// A storage holds a value, and a write gives it a new one. A view is a function of its parent's
// value, which is applied again once that has changed. A write to a view builds the parent's new
// value around it.
#pragma once

#include "import/torch/trace.h"

namespace forerun::import::torch {

using Read = decltype(View::read);
using Write = decltype(View::write);

// What the tensor holds now.
Value read(Trace& trace, const Item& tensor);
// `content` is a value of the tensor's own type, or an unknown. The target may be an unknown too.
void write(Trace& trace, const Item& target, const Item& content);

Item view_of(Trace& trace, const Item& parent, Read read, Write write = {});
// A view with the same elements in the same order, or a copy where PyTorch makes one.
Item reshaped(Trace& trace, const Item& parent, Read read, View::Sharing sharing = View::always);

View& root_of(View& view);
// The placeholders of all that is unknown in an item, or within it.
void collect_unknowns(Trace& trace, const Item& item, Values& causes, int depth = 0);

// 0, 1, 2, ... in the shape of x.
Value positions_in(Value x);
// The elements of a vector that PyTorch's sizes, strides and offset describe.
Value strided(Value flat, const Ints& sizes, const Ints& strides, int64_t offset);

// The nearest numbers on a grid, through the integers that the integer kernels look for.
Value round_to(const Grid& grid, Value x);
Item quantized_tensor(Trace& trace, const Grid& grid, Value x);

}  // namespace forerun::import::torch
