// Stands in for {fmt}'s compiled library, which the cross build lacks.

#include <fmt/format-inl.h>

namespace fmt::detail {
template char decimal_point_impl(locale_ref);
template thousands_sep_result<char> thousands_sep_impl(locale_ref);
template void vformat_to(buffer<char>&, string_view, format_args, locale_ref);
}  // namespace fmt::detail
