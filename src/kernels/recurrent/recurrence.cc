#include "kernels/recurrent/recurrence.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/sizes.h"
#include "core/threads/team.h"
#include "kernels/gemm/panel.h"
#include "kernels/recurrent/gate_products.h"
#include "kernels/recurrent/gates.h"

namespace forerun::kernels {
namespace {

// So many sequences are taken through all their steps together. Their inputs often fall into one
// set of the cache, so there are a quarter as many unless the weights are too large for it.
constexpr int64_t most_rows = 24;
static_assert(most_rows <= ByteMatrices::most_rows);
constexpr int64_t cached_weights = 160 * 1024;

// The floats of scratch memory for one sequence in one direction: the products of up to four gates,
// c, what the second product multiplies, h before and after the step, a rounded factor, and the
// sums that are carried to the next step.
int64_t padded(int64_t floats) { return round_up(floats, 16); }
int64_t row_floats(const Recurrence& layer) {
  return padded(4 * layer.units) + 6 * padded(layer.units) + 2 * padded(layer.width) +
         padded(std::max(layer.units, layer.width));
}

bool resets_first(const RecurrentCell& cell) {
  return cell.kind == RecurrentCell::gru && !cell.reset_after;
}

// Whether the layer is one for `GateProducts`: one sequence, with one product in each step.
bool goes_by_vectors(const Recurrence& layer) {
  return layer.batch == 1 && layer.cell.gates() >= 3 && !resets_first(layer.cell) &&
         layer.projection.panels() == 0 && !layer.weights.is_half() && !layer.byte_weights;
}

// Some sequences of the batch, in one direction. Each member of a team has a Run of its own on the
// same arrays, and computes its share of the units.
class Run {
 public:
  Run(const Recurrence& layer, const RecurrenceOperands& in, float* scratch, int direction,
      int64_t first, int64_t rows, Team& team, int member)
      : team_(team),
        member_(member),
        layer_(layer),
        in_(in),
        direction_(direction),
        first_(first),
        rows_(rows),
        products_(scratch + (direction * layer.batch + first) * row_floats(layer)),
        cell_(products_ + padded(4 * layer.units)),
        middle_(cell_ + padded(layer.units)),
        narrowed_(middle_ + padded(layer.units) +
                  member * layer.directions * layer.batch * row_floats(layer)),
        hidden_(middle_ + padded(layer.units) + padded(std::max(layer.units, layer.width))),
        next_(hidden_ + padded(layer.width)),
        by_vectors_{.units = layer.units,
                    .gate_stride = layer.weights.count(),
                    .products = products_,
                    .carried = next_ + padded(layer.width)} {
    for (int64_t row = 0; row < rows; ++row) offsets_[row] = row * row_floats(layer);
  }

  void operator()() {
    const bool is_lstm = layer_.cell.kind == RecurrentCell::lstm;
    if (member_ == 0) load(in_.initial_hidden, hidden_, layer_.width);
    if (member_ == 0 && is_lstm) load(in_.initial_cell, cell_, layer_.units);
    team_.meet(member_);
    for (taken_ = 0; taken_ < layer_.steps; ++taken_) {
      step_ = is_backward() ? layer_.steps - 1 - taken_ : taken_;
      bool any = false;
      for (int64_t row = 0; row < rows_; ++row) any = any || is_live(row);
      if (any) {
        goes_by_vectors(layer_) ? step_by_vectors() : step_by_panels();
        upwards_ = !upwards_;
      }
      finish_step(own_columns(projects_ ? projection_.layout : weights_.layout));
      team_.meet(member_);
      std::swap(hidden_, next_);
    }
    if (member_ == 0) save(hidden_, in_.final_hidden, layer_.width);
    if (member_ == 0 && is_lstm) save(cell_, in_.final_cell, layer_.units);
  }

 private:
  using Panel = PanelLayout::Panel;

  // A matrix for each direction, or for each direction and gate, as floats or else as bytes.
  struct Weights {
    const PanelLayout& layout;
    const float* floats;
    const ByteMatrices* bytes;
  };

  int64_t state_offset(int64_t row, int64_t count) const {
    return (direction_ * layer_.batch + first_ + row) * count;
  }
  void load(const float* from, float* to, int64_t count) const {
    for (int64_t row = 0; row < rows_; ++row) {
      float* state = to + offsets_[row];
      from != nullptr ? std::copy_n(from + state_offset(row, count), count, state)
                      : std::fill_n(state, count, 0.0F);
    }
  }
  void save(const float* from, float* to, int64_t count) const {
    for (int64_t row = 0; to != nullptr && row < rows_; ++row) {
      std::copy_n(from + offsets_[row], count, to + state_offset(row, count));
    }
  }

  // The place of this step and direction in an array [batch, steps, directions].
  int64_t place(int64_t row) const {
    return ((first_ + row) * layer_.steps + step_) * layer_.directions + direction_;
  }
  bool is_live(int64_t row) const {
    return in_.mask == nullptr || in_.mask[(first_ + row) * layer_.steps + step_];
  }

  // Every other step reads the weights in reverse, and so starts on those that are still in cache.
  int64_t zigzag(int64_t index, int64_t begin, int64_t end) const {
    return upwards_ ? index : begin + end - 1 - index;
  }

  std::pair<int64_t, int64_t> own_panels(const PanelLayout& layout) const {
    if (team_.size() == 1) return {0, layout.panels()};
    return {layout.panels() * member_ / team_.size(),
            layout.panels() * (member_ + 1) / team_.size()};
  }

  template <class Body>
  void each_panel(const PanelLayout& layout, const Body& body) const {
    const auto [begin, end] = own_panels(layout);
    for (int64_t index = begin; index < end; ++index) body(layout.panel(zigzag(index, begin, end)));
  }

  // All those panels as one. The gates of a long row overlap, which hides their latency.
  Panel own_columns(const PanelLayout& layout) const {
    const auto [begin, end] = own_panels(layout);
    if (begin == end) return {};
    const Panel first = layout.panel(begin), last = layout.panel(end - 1);
    return {first.first, last.first + last.columns - first.first};
  }

  bool is_backward() const { return layer_.backward && direction_ == layer_.directions - 1; }

  // The rows of `a` as the panels of `weights` read them. For bytes they go to `rounded_`.
  const float* factor(const float* a, int64_t depth, const Weights& weights) const {
    const PanelLayout& layout = weights.layout;
    if (weights.bytes != nullptr)
      weights.bytes->round(a, rows_, row_floats(layer_), narrowed_, rounded_);
    if (!layout.is_half()) return a;
    for (int64_t row = 0; row < rows_; ++row)
      std::fill_n(narrowed_ + offsets_[row] + layout.depth() - 4, 4, 0.0F);
    half_->narrow_rows(a, offsets_, rows_, depth, reinterpret_cast<uint16_t*>(narrowed_),
                       2 * row_floats(layer_));
    return narrowed_;
  }

  // Weights that overflow the cache are fetched ahead, from `onward` floats after the panel.
  void multiply(const float* a, const Weights& weights, int64_t matrix, Panel panel, float* c,
                int64_t onward = 0) const {
    if (weights.bytes != nullptr) {
      return weights.bytes->multiply(rounded_, matrix, panel, c, row_floats(layer_));
    }
    static constexpr Segment whole;
    const PanelLayout& layout = weights.layout;
    const PanelKernels& kernels = layout.is_half() ? *half_ : panel_;
    const float* b = weights.floats + matrix * layout.count() + panel.first * layout.depth();
    (layer_.batch == 1 ? kernels.multiply_row : kernels.multiply)(
        {.a = a,
         .a_rows = offsets_,
         .c_rows = offsets_,
         .segments = {&whole, 1},
         .depth = layout.depth(),
         .b = b,
         .columns = panel.columns,
         .c = c + panel.first,
         .upcoming = onward != 0 ? b + onward : nullptr,
         .upcoming_count = panel.width * layout.depth()},
        rows_);
  }

  // The inputs, which `apply_gates` needs next, are far off in memory or in another core's cache.
  void fetch_inputs(int64_t gate, Panel panel) const {
    for (int64_t row = 0; row < rows_; ++row) {
      const float* inputs =
          in_.inputs + (place(row) * layer_.cell.gates() + gate) * layer_.units + panel.first;
      for (int64_t at = 0; at < panel.columns; at += 16) __builtin_prefetch(inputs + at, 0, 2);
    }
  }

  void multiply_gates(const float* a, const Weights& weights, Panel panel, int begin,
                      int end) const {
    const int64_t matrix = weights.layout.count();
    const int64_t sign = matrix * layer_.cell.gates() <= cached_weights ? 0 : upwards_ ? 1 : -1;
    const int64_t to_next_panel = panel.width * weights.layout.depth() - (end - begin - 1) * matrix;
    for (int index = begin; index < end; ++index) {
      const int64_t gate = zigzag(index, begin, end);
      fetch_inputs(gate, panel);
      multiply(a, weights, direction_ * layer_.cell.gates() + gate, panel,
               products_ + gate * layer_.units, sign * (index + 1 < end ? matrix : to_next_panel));
    }
  }

  void apply_gates(GateKernels::Kernel kernel, Panel panel, float* result) const {
    const int64_t units = layer_.units;
    const auto own = [&](const float* array, int64_t count) {
      return array != nullptr ? array + direction_ * count + panel.first : nullptr;
    };
    for (int64_t row = 0; row < rows_; ++row) {
      if (!is_live(row)) continue;
      const int64_t at = offsets_[row] + panel.first;
      kernel(layer_.cell,
             {in_.inputs + place(row) * layer_.cell.gates() * units + panel.first, products_ + at,
              units, own(in_.peepholes, 3 * units), own(in_.recurrent_bias, units), hidden_ + at,
              cell_ + at, result + at},
             panel.columns);
    }
  }

  void step_by_vectors() {
    const int gates = layer_.cell.gates();
    const GateProductKernel kernel = gate_product_kernel(gates);
    // The new h must be this thread's own, and final.
    const bool carries = team_.size() == 1 && !layer_.cell.hidden_grid && taken_ + 1 < layer_.steps;
    by_vectors_.upwards = upwards_;
    by_vectors_.hidden = hidden_;
    by_vectors_.next = carries ? next_ : nullptr;
    const float* weights = in_.weights + direction_ * gates * weights_.layout.count();
    each_panel(weights_.layout, [&](Panel panel) {
      for (int gate = 0; gate < gates; ++gate) fetch_inputs(gate, panel);
      const int64_t lanes = panel_.lanes;
      for (int64_t done = 0; done < panel.width; done += lanes) {
        const int64_t at = upwards_ ? done : panel.width - lanes - done;
        kernel(by_vectors_, panel.first + at, weights + panel.first * weights_.layout.depth() + at,
               panel.width);
        apply_gates(update_, {panel.first + at, std::min(lanes, panel.columns - at)}, next_);
      }
    });
    by_vectors_.has_carried = carries;
  }

  void step_by_panels() const {
    const float* a = factor(hidden_, layer_.width, weights_);
    if (resets_first(layer_.cell)) {
      each_panel(weights_.layout,
                 [this, a](Panel panel) { multiply_gates(a, weights_, panel, 0, 2); });
      apply_gates(gates_.reset, own_columns(weights_.layout), middle_);
      team_.meet(member_);
      a = factor(middle_, layer_.width, last_gates_);
    }
    each_panel(weights_.layout, [this, a](Panel panel) {
      multiply_gates(a, last_gates_, panel, resets_first(layer_.cell) ? 2 : 0, layer_.cell.gates());
    });
    apply_gates(update_, own_columns(weights_.layout), projects_ ? middle_ : next_);
    if (!projects_) return;
    team_.meet(member_);
    a = factor(middle_, layer_.units, projection_);
    each_panel(projection_.layout,
               [this, a](Panel panel) { multiply(a, projection_, direction_, panel, next_); });
  }

  void finish_step(Panel panel) const {
    const int64_t width = layer_.width, count = panel.columns;
    for (int64_t row = 0; row < rows_; ++row) {
      float* state = next_ + offsets_[row] + panel.first;
      const bool live = is_live(row);
      if (!live) {
        std::copy_n(hidden_ + offsets_[row] + panel.first, count, state);
      } else if (layer_.cell.hidden_grid) {
        gates_.round_to_grid(*layer_.cell.hidden_grid, state, count);
      }
      if (in_.sequence == nullptr) continue;
      float* output = in_.sequence + place(row) * width + panel.first;
      if (live) {
        std::copy_n(state, count, output);
      } else if (layer_.zero_masked || taken_ == 0) {
        std::fill_n(output, count, 0.0F);
      } else {
        std::copy_n(output + (is_backward() ? 1 : -1) * layer_.directions * width, count, output);
      }
    }
  }

  Team& team_;
  const int member_;
  const PanelKernels& panel_ = panel_kernels();
  const HalfKernels* half_ = half_kernels();
  const GateKernels& gates_ = gate_kernels();
  const Recurrence& layer_;
  const GateKernels::Kernel update_ = layer_.cell.kind == RecurrentCell::lstm  ? gates_.lstm
                                      : layer_.cell.kind == RecurrentCell::gru ? gates_.gru
                                                                               : gates_.simple;
  const RecurrenceOperands& in_;
  const int direction_;
  const int64_t first_, rows_;
  const Weights weights_{layer_.weights, in_.weights, layer_.byte_weights.get()};
  const Weights last_gates_{layer_.weights, in_.weights,
                            in_.weights != nullptr ? nullptr : weights_.bytes};
  const Weights projection_{layer_.projection, in_.projection, layer_.byte_projection.get()};
  const bool projects_ = projection_.floats != nullptr || projection_.bytes != nullptr;
  mutable ByteMatrices::Rows rounded_;
  int64_t offsets_[most_rows];  // Of each row, in all of the arrays below.
  float *const products_, *const cell_, *const middle_, *const narrowed_;
  float *hidden_, *next_;
  GateProducts by_vectors_;
  int64_t taken_ = 0, step_ = 0;
  bool upwards_ = true;
};

}  // namespace

int64_t Recurrence::scratch_count(Workers workers) const {
  // Each member of a team rounds the factor for itself.
  const bool rounds = weights.is_half() || projection.is_half() || byte_weights || byte_projection;
  const int copies = rounds ? workers.count() : 1;
  return checked_multiply(copies * directions * batch, row_floats(*this));
}

// Directions and groups of sequences are independent. Threads share single steps only where there
// are too few of those.
void Recurrence::operator()(const RecurrenceOperands& operands, float* scratch,
                            Workers workers) const {
  const int64_t step_size = cell.gates() * units * width;
  const int64_t wanted = std::min(batch / 6, divide_up(workers.count(), directions));
  const int64_t groups = std::max(
                    divide_up(batch, step_size > cached_weights ? most_rows : most_rows / 4),
                    wanted),
                runs = groups * directions;
  // Threads that share a step meet after each, so it alone must be worth dividing.
  const int64_t sharers = workers.parts_for(
      weights.panels(), gemm_cost(divide_up(batch, 4), width, cell.gates() * weights.widest()));
  const auto run_some = [&](int64_t begin, int64_t end, int64_t team_size) {
    Team::run(static_cast<int>(team_size), [&](Team& team, int member) {
      for (int64_t index = begin; index < end; ++index) {
        const int64_t group = index % groups, first = batch * group / groups;
        Run(*this, operands, scratch, static_cast<int>(index / groups), first,
            batch * (group + 1) / groups - first, team, member)();
      }
    });
  };
  if (sharers > runs) return run_some(0, runs, sharers);
  const int64_t rows = divide_up(batch, std::max<int64_t>(groups, 1));
  workers.for_ranges(runs, steps * gemm_cost(rows, width, cell.gates() * units),
                     [&](int64_t begin, int64_t end, int /*part*/) { run_some(begin, end, 1); });
}

}  // namespace forerun::kernels
