// Stands in for what the cross build lacks: {fmt}'s compiled library and the GPU back ends.

#include <fmt/format-inl.h>

#include "backends/gpu/backend.h"
#include "core/fail.h"
#include "runtime/gpus.h"

namespace fmt::detail {
template char decimal_point_impl(locale_ref);
template thousands_sep_result<char> thousands_sep_impl(locale_ref);
template void vformat_to(buffer<char>&, string_view, format_args, locale_ref);
}  // namespace fmt::detail

namespace forerun {

gpu::Device& open_gpu(std::string_view name) { unsupported("this build has no device {}", name); }

std::unique_ptr<Backend> gpu::make_backend(Device& /*device*/, Precision /*precision*/) {
  unsupported("this build has no GPU");
}

}  // namespace forerun
