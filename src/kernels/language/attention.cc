#include "kernels/language/attention.h"

#include "kernels/gemm/panel.h"
#include "kernels/language/attention_forms.h"

namespace forerun::kernels {
namespace {

// The other form would leave most lanes idle. This one takes whole vectors of a key and a value.
bool has_few_queries(const Attention& op) {
  const int64_t lanes = panel_kernels().lanes;
  return (op.queries == 1 || op.queries * op.group() <= lanes / 2) && op.depth % lanes == 0 &&
         op.width % lanes == 0;
}

}  // namespace

int64_t Attention::scratch_count(Workers workers) const {
  return (has_few_queries(*this) ? few_queries_room : many_queries_room)(*this, workers);
}

void Attention::operator()(float* scratch, Workers workers) const {
  (has_few_queries(*this) ? attend_few_queries : attend_many_queries)(*this, scratch, workers);
}

}  // namespace forerun::kernels
