#include "kernels/recurrent/gates.h"

#include <algorithm>

#include "kernels/elementwise/activation.h"

#define HWY_TARGET_INCLUDE "kernels/recurrent/gates.cc"
#include <hwy/foreach_target.h>

#include "kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

HWY_NOINLINE Vector apply_any(const Function& function, Vector x) {
  HWY_ALIGN float values[lanes];
  store(x, values);
  activate(function, values, 1, lanes, lanes);
  return load(values);
}

HWY_INLINE Vector on_grid(const QuantizationGrid& grid, Vector x) {
  const Vector steps = clamp(hn::Round(x / splat(grid.scale)), grid.lowest - grid.zero_point,
                             grid.highest - grid.zero_point);
  return steps * splat(grid.scale);
}

// One vector of units. `Usual` is a cell of sigmoids and tanh with no clipping, whose code is
// straight enough for the processor to overlap one vector with the next.
template <bool Usual>
struct Units {
  const RecurrentCell& cell;
  const GateOperands& in;
  int64_t first;
  int64_t count;

  HWY_INLINE Vector at(const float* values, int gate = 0) const {
    return load_some(values + gate * in.stride + first, count);
  }
  HWY_INLINE void put(Vector value, float* values) const {
    store_some(value, values + first, count);
  }
  HWY_INLINE Vector sum(int gate) const { return at(in.inputs, gate) + at(in.products, gate); }

  HWY_INLINE Vector apply(const Function& function, Vector x, float bound) const {
    if (bound > 0) x = clamp(x, -bound, bound);
    switch (function.kind) {
      case Function::sigmoid: return sigmoid(x);
      case Function::tanh: return tanh(x);
      case Function::hard_sigmoid: return hard_sigmoid(x, function.alpha, function.beta);
      case Function::clamp: return clamp(x, function.alpha, function.beta);
      default: return apply_any(function, x);
    }
  }
  HWY_INLINE Vector gate(Vector x) const {
    return Usual ? sigmoid(x) : apply(cell.gate, x, cell.gate_clip);
  }
  HWY_INLINE Vector candidate(Vector x) const {
    return Usual ? tanh(x) : apply(cell.candidate, x, cell.gate_clip);
  }

  // gate(a) tanh(b), with one division for both.
  HWY_INLINE Vector gated_tanh(Vector a, Vector b) const {
    const Vector grown = math_detail::tanh_numerator(b);
    return grown / ((grown + splat(2)) * one_plus_exp(hn::Neg(a)));
  }

  HWY_INLINE void simple() const { put(candidate(sum(0)), in.result); }

  HWY_INLINE void lstm() const {
    if constexpr (Usual)
      return put(hn::MulAdd(sigmoid(sum(1)), at(in.cell), gated_tanh(sum(0), sum(2))), in.cell);
    const auto peeping = [&](int index, int peephole, Vector c) HWY_ATTR {
      const bool peeps = in.peepholes != nullptr;
      return gate(peeps ? hn::MulAdd(at(in.peepholes, peephole), c, sum(index)) : sum(index));
    };
    Vector c = at(in.cell);
    c = hn::MulAdd(peeping(1, 1, c), c, peeping(0, 0, c) * candidate(sum(2)));
    if (cell.cell_clip > 0) c = clamp(c, -cell.cell_clip, cell.cell_clip);
    if (cell.cell_grid) c = on_grid(*cell.cell_grid, c);
    put(c, in.cell);
    put(peeping(3, 2, c) * apply(cell.output, c, 0), in.result);
  }

  // The usual cell's second half, which as a loop of its own halves the chain of latencies.
  HWY_INLINE void lstm_output() const { put(gated_tanh(sum(3), at(in.cell)), in.result); }

  HWY_INLINE void reset() const { put(gate(sum(1)) * at(in.previous), in.result); }

  HWY_INLINE void gru() const {
    Vector recurrent = at(in.products, 2);
    if (in.recurrent_bias != nullptr) recurrent += at(in.recurrent_bias);
    if (cell.reset_after) recurrent *= gate(sum(1));
    const Vector fresh = candidate(at(in.inputs, 2) + recurrent), keep = gate(sum(0));
    put(hn::MulAdd(keep, at(in.previous), (splat(1) - keep) * fresh), in.result);
  }
};

enum class Step { simple, lstm, gru, reset };

template <Step Kind, bool Usual>
HWY_INLINE void each_vector(const RecurrentCell& cell, const GateOperands& in, int64_t count) {
  for (int64_t first = 0; first < count; first += lanes) {
    const Units<Usual> units{cell, in, first, std::min(lanes, count - first)};
    if constexpr (Kind == Step::simple) units.simple();
    if constexpr (Kind == Step::lstm) units.lstm();
    if constexpr (Kind == Step::gru) units.gru();
    if constexpr (Kind == Step::reset) units.reset();
  }
  if constexpr (Kind == Step::lstm && Usual) {
    for (int64_t first = 0; first < count; first += lanes)
      Units<Usual>{cell, in, first, std::min(lanes, count - first)}.lstm_output();
  }
}

template <Step Kind>
void step(const RecurrentCell& cell, const GateOperands& in, int64_t count) {
  const bool usual = cell.gate.kind == Function::sigmoid && cell.candidate.kind == Function::tanh &&
                     cell.output.kind == Function::tanh && cell.gate_clip <= 0 &&
                     cell.cell_clip <= 0 && !cell.cell_grid && in.peepholes == nullptr;
  usual ? each_vector<Kind, true>(cell, in, count) : each_vector<Kind, false>(cell, in, count);
}

void round_to_grid(const QuantizationGrid& grid, float* values, int64_t count) {
  for (int64_t first = 0; first < count; first += lanes) {
    const int64_t some = std::min(lanes, count - first);
    store_first(on_grid(grid, load_first(values + first, some)), values + first, some);
  }
}

constexpr GateKernels kernels{step<Step::simple>, step<Step::lstm>, step<Step::gru>,
                              step<Step::reset>, round_to_grid};

}  // namespace

const GateKernels& gate_kernels() { return kernels; }

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

const GateKernels& gate_kernels() { return FORERUN_DISPATCH(gate_kernels)(); }

}  // namespace forerun::kernels
#endif
