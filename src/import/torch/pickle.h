// Reads PyTorch's pickles as data. It knows a fixed list of globals, and executes nothing.
#pragma once

#include <string>

#include "core/function_ref.h"
#include "import/torch/archive.h"
#include "import/torch/trace.h"

namespace forerun::import::torch {

// Gives an object of a TorchScript class the state that was saved for it.
using Restore = FunctionRef<void(const Item& object, const Item& state)>;

// Reads `NAME.pkl`, whose storages are the members of the folder `NAME`.
Item read_pickle(Trace& trace, Archive& archive, const std::string& name, Restore restore);
// The same for a whole archive that `torch.save` wrote, and that holds no objects.
Item read_saved(Trace& trace, const io::ZipMember& file);

// A tensor over a storage, whose elements are of the type that has that code.
Item stored_tensor(Trace& trace, const io::ZipMember& storage, int64_t code, const Ints& sizes,
                   const Ints& strides, int64_t offset);

}  // namespace forerun::import::torch
