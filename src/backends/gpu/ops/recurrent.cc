// Lowers a recurrent layer to a kernel in which one group takes one sequence through many steps,
// with its state in shared memory.
#include <algorithm>

#include "backends/gpu/lowering.h"
#include "backends/gpu/ops/elementwise.h"
#include "graph/ops/products.h"

namespace forerun::gpu {
namespace {

using op::Recurrent;

// The rows of the recurrent weights are cut into slices. A thread sums one slice of a quad of
// columns, and keeps its first $held rows in registers. `seen` is whether a step before was not
// masked.
constexpr std::string_view recurrence_text = R"(
  int direction = GROUP, row = peel(direction, $batch);
  int weights = direction * $width * $columns;
  int slice = THREAD / $lanes, first_row = slice * $share, first_column = THREAD % $lanes * $quad;
  for (int j = THREAD; j < $slices * $share; j += $threads) {
    hidden[j] = j < $width ? $first_hidden(GROUP * $width + j) : 0.0f;
  }
  for (int j = THREAD; j < $units; j += $threads) cell[j] = $first_cell(GROUP * $units + j);
  for (int j = THREAD; j < $slices * $columns; j += $threads) sums[j] = 0.0f;
  bool seen = $first_seen(GROUP) != 0.0f;
  $T held[$held + 1];
  UNROLL for (int k = 0; k < $held; ++k) {
    held[k] = $row_of_weights(weights + first_column, min(slice, $slices - 1) * $share + k);
  }
  $fetch(row, direction, $first_turn, $peek(row, direction, $first_turn));
  SYNC;

  for (int turn = $first_turn; turn < $end_turn; ++turn) {
    int place = $place(row, direction, turn), now = (turn & 1) * $columns;
    bool live = $mask(place) != 0;
    place = place * $directions + direction;
    $T coming = $peek(row, direction, min(turn + 1, $end_turn - 1));
    for (int j = first_column; slice < $slices && j < $early_columns; j += $lanes * $quad) {
      $T sum = $T(0.0f);
      UNROLL for (int k = 0; k < $held; ++k) sum = sum + held[k] * hidden[first_row + k];
      UNROLL_SOME for (int k = $held; k < $share; ++k) {
        sum = sum + $row_of_weights(weights + j, first_row + k) * hidden[first_row + k];
      }
      $put_sum
    }
    SYNC;
    if (turn + 1 < $end_turn) $fetch(row, direction, turn + 1, coming);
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
      between[j] = $gate(given[now + $units + j] + $sum($units + j)) * hidden[j];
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
      float enter = $gate(given[now + j] + $sum(j) + $peepholes(peep) * c);
      float keep = $gate(given[now + $units + j] + $sum($units + j) + $peepholes(peep + $units) * c);
      c = $round_cell($clip_cell(keep * c + enter * $candidate(given[now + 2 * $units + j] + $sum(2 * $units + j))));
      h = $gate(given[now + 3 * $units + j] + $sum(3 * $units + j) + $peepholes(peep + 2 * $units) * c) * $output(c);)";

constexpr std::string_view gru_text = R"(
      float keep = $gate(given[now + j] + $sum(j)), earlier = $sum(2 * $units + j);
      if ($reset_after != 0) {
        earlier = $gate(given[now + $units + j] + $sum($units + j)) * (earlier + $recurrent_bias(direction * $units + j));
      }
      h = keep * hidden[j] + (1.0f - keep) * $candidate(given[now + 2 * $units + j] + earlier);)";

constexpr std::string_view simple_text = "h = $candidate(given[now + j] + $sum(j));";

struct RecurrenceSizes {
  RecurrenceSizes(const Recurrent& op, const BoundNode& node)
      : batch(node.input_shape(0)[0]),
        steps(node.input_shape(0)[1]),
        width(node.input_shape(1)[1]),
        columns(node.input_shape(1)[2]),
        units(columns / op.cell.gates()),
        sequences(op.directions() * batch),
        quad(width_for(units)) {
    // More threads would leave each too few registers.
    const int64_t most_threads = std::min(node.traits.most_threads, 256);
    lanes = std::min(columns / quad, most_threads);
    share = round_up(divide_up(width, std::min<int64_t>(most_threads / lanes, 8)), 4);
    slices = divide_up(width, share);
    threads = static_cast<int>(round_up(lanes * slices, 32));
    const int64_t registers = std::min<int64_t>(node.traits.spare_registers / threads, 192);
    held = lanes * quad == columns ? std::min(share, registers / quad) : 0;
  }

  int64_t state() const { return width + units + 1; }
  int64_t shared_floats() const { return slices * share + 2 * units + (slices + 2) * columns; }
  // No thread makes more passes through loops in one step.
  int64_t iterations() const {
    return divide_up(std::max(columns, width), threads) * (width + 2 * units + 4 * slices + 24);
  }

  int64_t batch, steps, width, columns, units, sequences;
  int quad;  // 4, or 1 where the columns of a gate do not fill whole quads.
  // A slice has `lanes` threads and `share` rows, of which they keep `held`.
  int64_t slices, lanes, share, held;
  int threads;
};

// The parts of the recurrent product. The last slice may reach past the last row, where there are
// zeros.
Names product_names(Kernel& kernel, const RecurrenceSizes& sizes, const ExpressionRef& weights) {
  const Names names{{"T", type_name(DType::float32, sizes.quad)},
                    {"quad", sizes.quad},
                    {"width", sizes.width},
                    {"columns", sizes.columns},
                    {"slices", sizes.slices},
                    {"lanes", sizes.lanes},
                    {"share", sizes.share},
                    {"held", sizes.held}};
  kernel.share("float", "sums", sizes.slices * sizes.columns);
  const std::string sum = kernel.define(R"(float $self(int column) {
      float sum = sums[column];
      UNROLL for (int slice = 1; slice < $slices; ++slice) sum += sums[slice * $columns + column];
      return sum;
    })",
                                        names);
  const std::string row =
      kernel.define(R"($T $self(int column, int row) {
      return $slices * $share == $width || row < $width ? $weights(column + row * $columns) : $T(0.0f);
    })",
                    names + Names{{"weights", kernel.reader(weights, sizes.quad)}});
  return names + Names{{"sum", sum}, {"row_of_weights", row}};
}

// Statements that put a float or a quad into an array of floats, from `at` on.
std::string put_text(std::string_view array, std::string_view at, std::string_view value,
                     int width) {
  if (width == 1) return fmt::format("{}[{}] = {};", array, at, value);
  std::string text;
  for (int lane = 0; lane < 4; ++lane) {
    text += fmt::format("{}[{} + {}] = {}.{}; ", array, at, lane, value, "xyzw"[lane]);
  }
  return text;
}

// `place` numbers the step that a turn takes. `fetch` brings a turn's inputs into one half of
// `given`, by the last threads of the group, which are idle while the first compute the gates of
// the turn before. Each has loaded its first share by `peek`, ahead of the product.
Names input_names(Kernel& kernel, const Recurrent& op, const RecurrenceSizes& sizes,
                  const ExpressionRef& inputs) {
  kernel.share("float", "given", 2 * sizes.columns);
  const std::string place =
      kernel.define(R"(int $self(int row, int direction, int turn) {
      return row * $steps + (direction + $starts_backward == 1 ? $steps - 1 - turn : turn);
    })",
                    {{"steps", kernel.uniform(sizes.steps)},
                     {"starts_backward", op.direction == Recurrent::backward}});
  const Names names{{"place", place},
                    {"directions", op.directions()},
                    {"columns", sizes.columns},
                    {"threads", sizes.threads},
                    {"quad", sizes.quad},
                    {"T", type_name(DType::float32, sizes.quad)},
                    {"inputs", kernel.reader(inputs, sizes.quad)},
                    {"put", put_text("given", "at", "x", sizes.quad)}};
  const std::string peek = kernel.define(R"($T $self(int row, int direction, int turn) {
      int start = ($place(row, direction, turn) * $directions + direction) * $columns;
      return $inputs(start + min(($threads - 1 - THREAD) * $quad, $columns - $quad));
    })",
                                         names);
  const std::string fetch = kernel.define(R"(void $self(int row, int direction, int turn, $T x) {
      int start = ($place(row, direction, turn) * $directions + direction) * $columns;
      for (int j = ($threads - 1 - THREAD) * $quad; j < $columns; j += $threads * $quad) {
        if (j >= $threads * $quad) x = $inputs(start + j);
        int at = (turn & 1) * $columns + j;
        $put
      }
    })",
                                          names);
  return {{"place", place}, {"peek", peek}, {"fetch", fetch}};
}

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
State add_turns(const Recurrent& op, const Lowering& node, const RecurrenceSizes& sizes,
                const State& state, const BufferRef& sequence, int64_t first, int64_t end) {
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

  const BufferRef next = planner.allocate(DType::float32, sizes.sequences * sizes.state());

  const Names names =
      cell_functions(kernel, cell) +
      input_names(kernel, op, sizes, planner.stored(node.input(Recurrent::inputs))) +
      product_names(kernel, sizes, planner.stored(node.input(Recurrent::weights))) +
      Names{{"batch", kernel.extent(sizes.batch)},
            {"first_turn", kernel.uniform(first)},
            {"end_turn", kernel.uniform(end)},
            {"units", sizes.units},
            {"early_columns", resets_first ? 2 * sizes.units : sizes.columns},
            {"directions", op.directions()},
            {"zero_masked", op.zero_masked},
            {"reset_after", cell.reset_after},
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
      {"put_sum", put_text("sums", "slice * $columns + j", "sum", sizes.quad)},
      {"reset", resets_first ? reset_text : ""},
      {"cell", cell.kind == RecurrentCell::lstm  ? lstm_text
               : cell.kind == RecurrentCell::gru ? gru_text
                                                 : simple_text},
      {"pass_on", projects ? "between[j] = h;" : "if (live) hidden[j] = $round_hidden(h);"},
      {"project", projects ? project_text : ""}};
  kernel.share("float", "hidden", sizes.slices * sizes.share);
  for (const char* name : {"cell", "between"}) kernel.share("float", name, sizes.units);
  kernel.take_a_core();
  kernel.set_main(substitute(recurrence_text, pieces), names, sizes.threads, sizes.sequences);
  planner.add_step(std::move(kernel), 2 * static_cast<double>(sizes.sequences * (end - first)) *
                                          static_cast<double>(sizes.width * sizes.columns));

  const auto part = [&](int64_t length, int64_t offset) {
    return planner.view(Planner::contents(next, DType::float32),
                        {{sizes.sequences, length}, {sizes.state(), 1}, offset});
  };
  return {part(sizes.width, 0), part(sizes.units, sizes.width), part(1, sizes.state() - 1)};
}

bool supports(const BoundNode& node) {
  const RecurrenceSizes sizes(*node.node.op.as<Recurrent>(), node);
  // Each array may be padded to 16 bytes.
  return 4 * (sizes.shared_floats() + 16) <= node.traits.shared_bytes &&
         2 * sizes.iterations() <= node.traits.most_iterations;
}

Expressions lower(const Lowering& node) {
  const Recurrent& op = *node.node.op.as<Recurrent>();
  const RecurrenceSizes sizes(op, node);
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
