#include "backends/cpu/weights.h"

#include <algorithm>
#include <map>

#include "backends/cpu/backend.h"
#include "backends/cpu/passes/exact_convolutions.h"
#include "backends/cpu/passes/rectified_values.h"
#include "graph/ops/bitcast.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/movement.h"
#include "graph/ops/products.h"
#include "graph/ops/spatial.h"
#include "graph/rewrite.h"
#include "kernels/conv/small_groups.h"
#include "kernels/conv/winograd.h"
#include "kernels/gemm/designed_weights.h"
#include "kernels/gemm/paired.h"
#include "kernels/gemm/panel.h"
#include "kernels/gemm/skip_zeros.h"
#include "platform/file_pages.h"
#include "platform/memory.h"

namespace forerun::cpu {
namespace {

using kernels::WinogradMethod;

// The weights of a depthwise convolution, and of small groups, are read as they are.
std::optional<Matrices> convolution_matrices(int64_t groups, const Shape& shape) {
  if ((groups > 1 && shape[shape.rank() - 2] == 1) || has_small_groups(groups, shape)) return {};
  const int64_t columns = shape.back() / groups;
  return Matrices{.inner = groups,
                  .inner_stride = columns,
                  .depth = shape.count(0, shape.rank() - 1),
                  .depth_stride = shape.back(),
                  .columns = columns,
                  .run = shape[shape.rank() - 2]};
}

// With very few channels, a run is a row of the kernel.
std::optional<Matrices> forward_matrices(const op::Conv& conv, const Shape& shape) {
  std::optional<Matrices> matrices = convolution_matrices(conv.groups, shape);
  const Ints& dilations = conv.window.dilations;
  if (conv.groups == 1 && matrices->run < 4 && matrices->depth > 0 &&
      matrices->depth <= kernels::longest_sum &&
      std::all_of(dilations.begin(), dilations.end(), [](int64_t each) { return each == 1; })) {
    matrices->run *= shape[shape.rank() - 3];
    matrices->whole_runs = true;
  }
  return matrices;
}

Matrices product_matrices(bool transposed, const Shape& shape) {
  if (shape.rank() == 1) return {.depth = shape[0], .depth_stride = 1, .columns = 1};
  const int64_t rows = shape[shape.rank() - 2], length = shape.back();
  return {.outer = shape.count(0, shape.rank() - 2),
          .outer_stride = rows * length,
          .depth = transposed ? length : rows,
          .depth_stride = transposed ? 1 : length,
          .columns = transposed ? rows : length,
          .column_stride = transposed ? length : 1};
}

// The window of a convolution, with a usual length for each axis that is free.
std::optional<WindowGeometry> usual_window(const Site& site) {
  const auto* conv = site.op<op::Conv>();
  if (conv == nullptr) return {};
  const Shape& kernel = site[1].shape();
  const int rank = kernel.rank();
  Shape x = site[0].type().shape.value_or(Shape::filled(rank, Shape::free));
  const WindowGeometry stated = conv->geometry(x, kernel);
  for (int axis = 1; axis < rank - 1; ++axis) {
    if (x[axis] == Shape::free) x[axis] = stated[axis + 4 - rank].span() + 128 / (rank - 2);
  }
  return conv->geometry(x, kernel);
}

WinogradMethod usual_method(const Site& site, bool is_half = false) {
  const std::optional<WindowGeometry> window = usual_window(site);
  return window ? best_method(*window, site[1].shape(), site.op<op::Conv>()->groups, is_half)
                : WinogradMethod();
}

// Rounding A takes longer than a narrow product.
bool gains_from_halves(const Site& site, const Matrices& matrices) {
  return kernels::half_kernels() != nullptr && site.op<op::ConvTranspose>() == nullptr &&
         matrices.columns >= 16 && matrices.depth >= 16;
}

// The method that all plans of a convolution will take. Which square is best depends on the size of
// the picture, and so may have to wait. In half precision it cannot, as no floats are kept.
WinogradMethod settled_method(const Site& site, bool is_half) {
  const WinogradMethod method = usual_method(site, is_half);
  const bool is_sized = site[0].has_rank() && site[0].shape().count(1, site[0].rank()) > 0;
  return is_sized || is_half || method.is_line() ? method : WinogradMethod();
}

// Whether a transpose does no more than take the first axis to the back.
bool moves_first_axis_last(const Ints& order, const Shape& shape) {
  Ints long_axes;
  std::copy_if(order.begin(), order.end() - 1, std::back_inserter(long_axes),
               [&](int64_t axis) { return shape[static_cast<int>(axis)] != 1; });
  return order.back() == 0 && std::is_sorted(long_axes.begin(), long_axes.end());
}

// What weights are packed from. A scale for each column, as batch normalisation leaves one, and a
// transpose of the matrix are applied on the way, which spares them a copy each. So does reading
// floats in place that the file does not align.
struct Origin {
  Origin(Value weights, const Matrices& wanted) : stored(weights), matrices(wanted) {
    if (matrices.outer * matrices.inner == 1 && matrices.column_stride == 1 &&
        weights.rank() >= 2 && weights.extent(-1) == matrices.columns) {
      take_scales_and_transpose();
    }
    if (stored.op<op::Bitcast>() != nullptr) stored = stored.operand(0);
  }

  void take_scales_and_transpose() {
    const auto* map = stored.op<op::Map>();
    if (map != nullptr && map->function.kind == Function::multiply &&
        stored.operand(0).type() == stored.type() &&
        stored.operand(1).shape() == Shape{matrices.columns}) {
      scales = stored.operand(1).tensor();
      stored = stored.operand(0);
    }
    const auto* transpose = stored.op<op::Transpose>();
    if (transpose != nullptr &&
        moves_first_axis_last(transpose->order, stored.operand(0).shape())) {
      matrices.depth_stride = 1;
      matrices.column_stride = matrices.depth;
      stored = stored.operand(0);
    }
  }

  Value stored;
  Tensor scales;
  Matrices matrices;  // As they lie in `stored`.
};

void pack_forms(const Site& site, const Origin& origin, WinogradMethod method,
                PackedWeights::Forms& forms, WeightMemory& memory, Workers workers) {
  const Matrices& matrices = origin.matrices;
  const Tensor stored = origin.stored.tensor();
  const auto* from = static_cast<const float*>(stored.data());
  const auto* scales = static_cast<const float*>(origin.scales.data());
  if (kernels::looks_designed({static_cast<const std::byte*>(stored.data()), stored.byte_count()}))
    forms.is_exact = true;
  if (method.kind != WinogradMethod::direct && !forms.is_exact) {
    const int64_t groups = matrices.inner;
    const kernels::Winograd winograd(
        method, *usual_window(site), 1,
        {groups * matrices.run, matrices.run, groups * matrices.columns});
    auto& form = forms.winograd[method];
    form = memory.take(winograd.weight_bytes());
    auto* to = reinterpret_cast<float*>(form.get());
    // The plain weights wait where their transforms will lie, if they fit there.
    const int64_t room = std::max(matrices.depth, winograd.layout().depth());
    const kernels::PanelLayout plain =
        method.is_half ? kernels::PanelLayout(matrices.depth, matrices.columns) : matrices.layout();
    std::vector<float> aside(room > winograd.layout().depth() ? groups * plain.count() : 0);
    float* const waiting = aside.empty() ? to : aside.data();
    for (int64_t group = 0; group < groups; ++group) {
      plain.pack({from + group * matrices.inner_stride, matrices.depth_stride,
                  matrices.column_stride, scales},
                 waiting + group * room * plain.padded_columns(), workers, room);
    }
    winograd.transform_weights(waiting, room, to, workers);
  } else {
    forms.panels = memory.take(matrices.packed_bytes());
    matrices.pack(from, scales, reinterpret_cast<float*>(forms.panels.get()), workers, &stored);
  }
  FilePages::release(stored);
}

// The rows of a product, or many where the file leaves that open.
int64_t usual_rows(Value x) {
  const int64_t rows = x.has_rank() ? x.shape().count(0, x.rank() - 1) : Shape::free;
  return rows == Shape::free ? kernels::block_rows : rows;
}

// As far as shapes tell.
bool may_pair(const Site& site, const Matrices& matrices) {
  return !matrices.half && site.op<op::Recurrent>() == nullptr && matrices.outer == 1 &&
         kernels::pairing_pays(usual_rows(site[0]), matrices.depth, matrices.columns) &&
         usual_method(site) == WinogradMethod();
}

// Skipping zeros can beat pairs only with several of the widest panels.
bool may_skip_zeros(const Site& site, const Matrices& matrices) {
  return !matrices.half && (matrices.columns >= 2 * kernels::panel_kernels().most_columns ||
                            !may_pair(site, matrices));
}

// Keeps those of the shortcuts that the weights allow, and readies the weights for them.
void prepare_shortcuts(const PackedWeights& weights, kernels::Shortcuts wanted,
                       WeightMemory& memory, Workers workers) {
  const Matrices& matrices = weights.matrices;
  const kernels::PanelLayout layout = matrices.layout();
  PackedWeights::Forms& forms = *weights.forms;
  auto* const packed = reinterpret_cast<float*>(forms.panels.get());
  if (packed == nullptr) return;
  forms.shortcuts.skips_zeros =
      wanted.skips_zeros &&
      kernels::zero_skipping().are_finite({packed, matrices.packed_bytes() / sizeof(float)});
  if (!wanted.pairs || forms.is_exact || layout.needs_whole_runs() ||
      kernels::size_for_pairing(packed, matrices.depth, layout.panel(0).width) == 0)
    return;
  forms.scales = memory.take(matrices.inner * matrices.columns * sizeof(float));
  auto* const scales = reinterpret_cast<float*>(forms.scales.get());
  for (int64_t group = 0; group < matrices.inner; ++group) {
    kernels::balance_columns(layout, packed + group * layout.count(),
                             scales + group * matrices.columns, workers);
  }
  forms.shortcuts.pairs = true;
  forms.shortcuts.scales = scales;
}

}  // namespace

WinogradMethod best_method(const WindowGeometry& window, const Shape& weights, int64_t groups,
                           bool is_half) {
  return WinogradMethod::best(window, weights[weights.rank() - 2], weights.back() / groups,
                              groups > 1, is_half);
}

bool has_small_groups(int64_t groups, const Shape& weights) {
  return groups > 1 &&
         kernels::are_small_groups(weights[weights.rank() - 2], weights.back() / groups);
}

std::shared_ptr<std::byte> WeightMemory::take(size_t bytes) {
  constexpr size_t smallest_slab = size_t{64} << 10, largest_slab = size_t{64} << 20;
  bytes = round_up(static_cast<int64_t>(bytes), cache_line);
  total_ += bytes;
  if (used_ + bytes > size_ || !slab_) {
    // Pages that are never touched cost nothing, so slabs can grow quickly.
    const size_t expected = in_whole_pages(std::min(expected_, largest_slab / 4));
    size_ =
        std::max(bytes, std::clamp(std::max(4 * total_, expected), smallest_slab, largest_slab));
    slab_ = allocate(size_);
    used_ = 0;
  }
  return {slab_, slab_.get() + std::exchange(used_, used_ + bytes)};
}

std::optional<Matrices> Matrices::of(const Op& op, size_t operand, const Shape& shape) {
  if (const auto* layer = op.as<op::Recurrent>()) {
    if (operand == op::Recurrent::projection) return product_matrices(false, shape);
    if (operand != op::Recurrent::weights) return std::nullopt;
    Matrices gates = product_matrices(false, shape);
    gates.inner = layer->cell.gates();
    gates.inner_stride = gates.columns /= gates.inner;
    return gates;
  }
  if (operand != 1) return std::nullopt;
  if (const auto* conv = op.as<op::Conv>()) return forward_matrices(*conv, shape);
  if (const auto* conv = op.as<op::ConvTranspose>())
    return convolution_matrices(conv->groups, shape);
  const auto* product = op.as<op::MatMul>();
  if (product == nullptr) return std::nullopt;
  Matrices matrices = product_matrices(product->transpose_b, shape);
  matrices.run = matrices.depth;
  return matrices;
}

size_t Matrices::packed_bytes() const {
  return checked_multiply(outer * inner, layout().count()) * sizeof(float);
}

void Matrices::pack(const float* from, const float* scales, float* packed, Workers workers,
                    const Tensor* owner) const {
  const kernels::PanelLayout panels = layout();
  const int64_t count = outer * inner;
  workers.for_ranges(count, panels.count(), [&](int64_t begin, int64_t end, int /*part*/) {
    for (int64_t index = begin; index < end; ++index) {
      const float* first = from + index / inner * outer_stride + index % inner * inner_stride;
      panels.pack({first, depth_stride, column_stride, scales, owner},
                  packed + index * panels.count(), count == 1 ? workers : Workers());
    }
  });
}

Graph pack_weights(const Graph& graph, WeightMemory& memory, Workers workers, Precision precision) {
  const std::vector<bool> exact_values = find_exact_values(graph);
  const std::vector<bool> counted_values = find_counted_values(graph);
  const std::vector<bool> rectified_values = find_rectified_values(graph);
  std::multimap<std::tuple<ValueId, WinogradMethod, bool>, std::pair<Matrices, Value>> done;
  const auto packed = [&](const Site& site, Value weights, Matrices matrices) {
    const bool is_exact = exact_values[site.node.outputs[0]];
    const kernels::Shortcuts wanted{
        rectified_values[site.node.inputs[0]] && may_skip_zeros(site, matrices),
        !is_exact && may_pair(site, matrices)};
    matrices.narrow = wanted.pairs && !wanted.skips_zeros;
    const WinogradMethod method = settled_method(site, matrices.half);
    const std::tuple key(weights.id(), method, is_exact);
    for (auto [entry, end] = done.equal_range(key); entry != end; ++entry) {
      if (entry->second.first == matrices) return entry->second.second;
    }
    const PackedWeights op{weights.type(), matrices, std::make_shared<PackedWeights::Forms>()};
    op.forms->is_exact = is_exact;
    pack_forms(site, Origin(weights, matrices), method, *op.forms, memory, workers);
    prepare_shortcuts(op, wanted, memory, workers);
    return done.emplace(key, std::pair(matrices, site.builder.add(op, {})[0]))->second.second;
  };
  return rewrite(graph, evaluate, [&](const Site& site) -> Values {
    if (graph.values[site.node.outputs[0]].is_constant) return {};
    const bool may_round = precision == Precision::half && !counted_values[site.node.outputs[0]];
    if (const auto* attention = site.op<op::Attention>(); attention != nullptr && may_round)
      return {apply(op::Attention{attention->scale, attention->selects, true}, site.operands)};
    Values operands = site.operands;
    for (size_t index = 1; index < operands.size(); ++index) {
      Value& operand = operands[index];
      if (!operand.is_constant() || operand.dtype() != DType::float32) continue;
      if (auto matrices = Matrices::of(site.node.op, index, operand.shape())) {
        matrices->half = may_round && gains_from_halves(site, *matrices);
        operand = packed(site, operand, *matrices);
      }
    }
    return site.copy(operands);
  });
}

PackedOperand packed_operand(const Op& op, size_t operand, Lowering& node) {
  if (!node.has_input(operand)) return {};
  if (const auto* packed = node.producer<PackedWeights>(operand)) {
    if (packed->forms->scales) node.keep(packed->forms->scales);
    return {node.keep(packed->forms->panels), packed->matrices.layout(), packed->forms->shortcuts};
  }
  const Matrices matrices = *Matrices::of(op, operand, node.input_shape(operand));
  const Buffer from = node.input(operand), to = node.scratch(matrices.packed_bytes());
  node.emit(
      [=](const Frame& frame) {
        matrices.pack(frame.at<float>(from), nullptr, frame.at<float>(to), frame.workers);
      },
      0, "Pack");
  return {to, matrices.layout()};
}

}  // namespace forerun::cpu
