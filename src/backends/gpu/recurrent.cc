// Lowers a recurrent layer to a kernel in which one group takes one sequence through many steps,
// with its state in shared memory.
#include <algorithm>

#include "backends/gpu/elementwise.h"
#include "backends/gpu/lowering.h"
#include "graph/ops/products.h"

namespace forerun::gpu {
namespace {

using op::Recurrent;

// Each thread sums whole columns of the recurrent product, and keeps the first $held weights of its
// column in registers. `seen` is whether a step before was not masked.
constexpr std::string_view main_text = R"(
  int direction = GROUP, row = peel(direction, $batch);
  int weights = direction * $width * $columns;
  for (int j = THREAD; j < $width; j += $threads) hidden[j] = $first_hidden(GROUP * $width + j);
  for (int j = THREAD; j < $units; j += $threads) cell[j] = $first_cell(GROUP * $units + j);
  bool seen = $first_seen(GROUP) != 0.0f;
  float held[$held + 1];
  UNROLL for (int k = 0; k < $held; ++k) {
    held[k] = $weights(weights + k * $columns + min(THREAD, $columns - 1));
  }
  SYNC;

  for (int turn = $first_turn; turn < $end_turn; ++turn) {
    int place = row * $steps + (direction + $starts_backward == 1 ? $steps - 1 - turn : turn);
    bool live = $mask(place) != 0;
    place = place * $directions + direction;
    for (int j = THREAD; j < $columns; j += $threads) {
      float x = $inputs(place * $columns + j), sum = 0.0f;
      if (j < $early_columns) {
        UNROLL for (int k = 0; k < $held; ++k) sum += hidden[k] * held[k];
        UNROLL_SOME for (int k = $held; k < $width; ++k) sum += hidden[k] * $weights(weights + k * $columns + j);
      }
      given[j] = x;
      sums[j] = sum;
    }
    SYNC;
    $reset
    for (int j = THREAD; j < $units; j += $threads) {
      float h, c = cell[j];
      $cell
      if (live) cell[j] = c;
      $pass_on
    }
    $project
    seen = seen || live;
    for (int j = THREAD; j < $width; j += $threads) {
      $store_sequence(place * $width + j, live || (seen && $zero_masked == 0) ? hidden[j] : 0.0f);
    }
    SYNC;
  }

  int state = GROUP * ($width + $units + 1);
  for (int j = THREAD; j < $width; j += $threads) $store_state(state + j, hidden[j]);
  for (int j = THREAD; j < $units; j += $threads) $store_state(state + $width + j, cell[j]);
  if (THREAD == 0) $store_state(state + $width + $units, seen ? 1.0f : 0.0f);)";

// The candidate's share of the product in a GRU whose reset gate comes first.
constexpr std::string_view reset_text = R"(
    for (int j = THREAD; j < $units; j += $threads) {
      between[j] = $gate(given[$units + j] + sums[$units + j]) * hidden[j];
    }
    SYNC;
    for (int j = THREAD; j < $units; j += $threads) {
      float sum = 0.0f;
      UNROLL_SOME for (int k = 0; k < $units; ++k) sum += between[k] * $weights(weights + k * $columns + 2 * $units + j);
      sums[2 * $units + j] = sum;
    })";

constexpr std::string_view project_text = R"(
    SYNC;
    for (int j = THREAD; j < $width; j += $threads) {
      float sum = 0.0f;
      UNROLL_SOME for (int k = 0; k < $units; ++k) sum += between[k] * $projection((direction * $units + k) * $width + j);
      if (live) hidden[j] = $round_hidden(sum);
    })";

constexpr std::string_view lstm_text = R"(
      int peep = 3 * direction * $units + j;
      float enter = $gate(given[j] + sums[j] + $peepholes(peep) * c);
      float keep = $gate(given[$units + j] + sums[$units + j] + $peepholes(peep + $units) * c);
      c = $round_cell($clip_cell(keep * c + enter * $candidate(given[2 * $units + j] + sums[2 * $units + j])));
      h = $gate(given[3 * $units + j] + sums[3 * $units + j] + $peepholes(peep + 2 * $units) * c) * $output(c);)";

constexpr std::string_view gru_text = R"(
      float keep = $gate(given[j] + sums[j]), earlier = sums[2 * $units + j];
      if ($reset_after != 0) {
        earlier = $gate(given[$units + j] + sums[$units + j]) * (earlier + $recurrent_bias(direction * $units + j));
      }
      h = keep * hidden[j] + (1.0f - keep) * $candidate(given[2 * $units + j] + earlier);)";

constexpr std::string_view simple_text = "h = $candidate(given[j] + sums[j]);";

struct Sizes {
  Sizes(const Recurrent& op, const BoundNode& node)
      : batch(node.input_shape(0)[0]),
        steps(node.input_shape(0)[1]),
        width(node.input_shape(1)[1]),
        columns(node.input_shape(1)[2]),
        units(columns / op.cell.gates()),
        sequences(op.directions() * batch),
        threads(
            static_cast<int>(std::min<int64_t>(round_up(columns, 32), node.traits.most_threads))) {}

  int64_t state() const { return width + units + 1; }
  int64_t shared_floats() const { return width + 2 * units + 2 * columns; }
  // No thread makes more passes through loops in one step.
  int64_t iterations() const {
    return divide_up(std::max(columns, width), threads) * (width + 2 * units + 16);
  }

  int64_t batch, steps, width, columns, units, sequences;
  int threads;
};

Names cell_functions(Kernel& kernel, const RecurrentCell& cell) {
  const auto define = [&](const Function& function, float clip) {
    const Function bound = clip > 0 ? Function{Function::clamp, -clip, clip} : Function{};
    return kernel.define("float $self(float x) { x = $bound; return $value; }",
                         {{"bound", function_text(bound, DType::float32, {"x"})},
                          {"value", function_text(function, DType::float32, {"x"})}});
  };
  const auto define_rounding = [&](const std::optional<QuantizationGrid>& grid) {
    if (!grid) return define({}, 0);
    return kernel.define(
        "float $self(float x) { return bounded(roundEven(true_divide(x, $scale)), $low, $high) * "
        "$scale; }",
        {{"scale", float_text(grid->scale)},
         {"low", float_text(grid->lowest - grid->zero_point)},
         {"high", float_text(grid->highest - grid->zero_point)}});
  };
  return {{"gate", define(cell.gate, cell.gate_clip)},
          {"candidate", define(cell.candidate, cell.gate_clip)},
          {"output", define(cell.output, 0)},
          {"clip_cell", define({}, cell.cell_clip)},
          {"round_cell", define_rounding(cell.cell_grid)},
          {"round_hidden", define_rounding(cell.hidden_grid)}};
}

// What a launch starts from, for each sequence.
struct State {
  ExpressionRef hidden, cell, seen;
};

// Adds the launch that takes turns [first, end), and gives the state after them.
State add_turns(const Recurrent& op, const Lowering& node, const Sizes& sizes, const State& state,
                const BufferRef& sequence, int64_t first, int64_t end) {
  Planner& planner = node.planner;
  Kernel kernel = planner.start_kernel();
  const auto operand = [&](Recurrent::Operand index, DType dtype = DType::float32,
                           double otherwise = 0) {
    return kernel.reader(node.has_input(index) ? planner.stored(node.input(index))
                                               : Planner::number(dtype, 1, otherwise));
  };
  const RecurrentCell& cell = op.cell;
  const bool resets_first = cell.kind == RecurrentCell::gru && !cell.reset_after;
  const bool projects = node.has_input(Recurrent::projection);
  const int64_t registers = std::min<int64_t>(node.traits.spare_registers / sizes.threads, 128);
  const BufferRef next = planner.allocate(DType::float32, sizes.sequences * sizes.state());

  const Names names =
      cell_functions(kernel, cell) +
      Names{{"batch", kernel.extent(sizes.batch)},
            {"steps", kernel.uniform(sizes.steps)},
            {"first_turn", kernel.uniform(first)},
            {"end_turn", kernel.uniform(end)},
            {"width", sizes.width},
            {"units", sizes.units},
            {"columns", sizes.columns},
            {"early_columns", resets_first ? 2 * sizes.units : sizes.columns},
            {"held", sizes.columns <= sizes.threads ? std::min(sizes.width, registers) : 0},
            {"directions", op.directions()},
            {"starts_backward", op.direction == Recurrent::backward},
            {"zero_masked", op.zero_masked},
            {"reset_after", cell.reset_after},
            {"inputs", operand(Recurrent::inputs)},
            {"weights", operand(Recurrent::weights)},
            {"recurrent_bias", operand(Recurrent::recurrent_bias)},
            {"mask", operand(Recurrent::mask, DType::boolean, 1)},
            {"peepholes", operand(Recurrent::peepholes)},
            {"projection", operand(Recurrent::projection)},
            {"first_hidden", kernel.reader(state.hidden)},
            {"first_cell", kernel.reader(state.cell)},
            {"first_seen", kernel.reader(state.seen)},
            {"store_sequence", kernel.writer(sequence, IndexMap::identity(sequence->count))},
            {"store_state", kernel.writer(next, IndexMap::identity(next->count))}};
  const Names pieces{
      {"reset", resets_first ? reset_text : ""},
      {"cell", cell.kind == RecurrentCell::lstm  ? lstm_text
               : cell.kind == RecurrentCell::gru ? gru_text
                                                 : simple_text},
      {"pass_on", projects ? "between[j] = h;" : "if (live) hidden[j] = $round_hidden(h);"},
      {"project", projects ? project_text : ""}};
  kernel.share("float", "hidden", sizes.width);
  for (const char* name : {"cell", "between"}) kernel.share("float", name, sizes.units);
  for (const char* name : {"given", "sums"}) kernel.share("float", name, sizes.columns);
  kernel.set_main(substitute(main_text, pieces), names, sizes.threads, sizes.sequences);
  planner.add_step(std::move(kernel), 2 * static_cast<double>(sizes.sequences * (end - first)) *
                                          static_cast<double>(sizes.width * sizes.columns));

  const auto part = [&](int64_t length, int64_t offset) {
    return planner.view(Planner::contents(next, DType::float32),
                        {{sizes.sequences, length}, {sizes.state(), 1}, offset});
  };
  return {part(sizes.width, 0), part(sizes.units, sizes.width), part(1, sizes.state() - 1)};
}

bool supports(const BoundNode& node) {
  const Sizes sizes(*node.node.op.as<Recurrent>(), node);
  // Each array may be padded to 16 bytes.
  return 4 * (sizes.shared_floats() + 16) <= node.traits.shared_bytes &&
         2 * sizes.iterations() <= node.traits.most_iterations;
}

Expressions lower(const Lowering& node) {
  const Recurrent& op = *node.node.op.as<Recurrent>();
  const Sizes sizes(op, node);
  Planner& planner = node.planner;
  const ExpressionRef zero = Planner::number(DType::float32, 1, 0);
  const auto initial = [&](Recurrent::Operand index) {
    return node.has_input(index) ? planner.stored(node.input(index)) : zero;
  };
  State state{initial(Recurrent::initial_hidden), initial(Recurrent::initial_cell), zero};
  const BufferRef sequence =
      planner.allocate(planner.storage(DType::float32), node.output_shape().count());
  const int64_t turns = node.traits.most_iterations / sizes.iterations() - 1;
  for (int64_t first = 0; first < sizes.steps; first += turns) {
    state =
        add_turns(op, node, sizes, state, sequence, first, std::min(first + turns, sizes.steps));
  }
  return {Planner::contents(sequence, DType::float32), state.hidden, state.cell};
}

}  // namespace

LoweringTable recurrent_lowerings() {
  static constexpr LoweringRow rows[] = {{Recurrent::name, supports, lower}};
  return rows;
}

}  // namespace forerun::gpu
