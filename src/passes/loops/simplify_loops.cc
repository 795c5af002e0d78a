#include "passes/loops/simplify_loops.h"

#include <algorithm>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "graph/near_misses.h"
#include "graph/ops/control.h"
#include "passes/loops/all_steps.h"
#include "passes/loops/cell_step.h"
#include "passes/match.h"

namespace forerun::passes {
namespace {

// A condition that is the same along each row of a matrix, as one flag for each row.
Value row_flags(Value condition) {
  if (condition.op<op::Tile>() != nullptr) {
    const Value repeats = condition.operand(1);
    const Ints counts = repeats.is_constant() ? repeats.integers() : repeats.info().elements;
    if (counts.size() != 2 || counts[0] != 1) return {};
    condition = condition.operand(0);
  }
  if (!condition.has_rank() || condition.rank() != 2 || condition.extent(1) != 1) return {};
  const auto* added = condition.op<op::Unsqueeze>();
  return added != nullptr && axis_mask(added->axes, 2) == 2 ? condition.operand(0) : condition;
}

// `value` in the rows that a step is not masked in, and `otherwise` in the rest.
struct Masked {
  Value value;
  Value otherwise;
  Value flags;            // Absent where there is no mask.
  bool inverted = false;  // The flags mark the masked rows.

  static Masked read(Value x, bool inverted) {
    const Value flags = is_map(x, Function::select) ? row_flags(x.operand(0)) : Value();
    if (!flags) return {x};
    return {x.operand(inverted ? 2 : 1), x.operand(inverted ? 1 : 2), flags, inverted};
  }
};

// x without the reshapes and casts that leave its elements as they are.
Value bare(Value x) {
  while (x.producer() != nullptr && (x.producer()->op.is_one_of<op::Reshape, op::Unsqueeze>() ||
                                     (x.op<op::Cast>() != nullptr && x.dtype() == DType::int64))) {
    x = x.operand(0);
  }
  return x;
}

// One item set in a list. Graphs of fixed shapes spell that as an update of a block of one row.
struct ListWrite {
  Value list;
  Value index;
  Value item;
  bool is_block = false;  // The item has the list's rank, and an index past the end is clamped.

  static std::optional<ListWrite> read(Value x) {
    if (x.op<op::ListSet>() != nullptr) return ListWrite{x.operand(0), x.operand(1), x.operand(2)};
    if (x.op<op::DynamicUpdate>() == nullptr || !x.type().is_static() || x.rank() == 0) return {};
    Shape row = x.shape();
    row[0] = 1;
    if (x.operand(1).type().shape != row) return {};
    // The block is as wide as the list, so only its first offset counts.
    Value starts = bare(x.operand(2));
    if (starts.op<op::Concat>() != nullptr && starts.operand(0).type().shape == Shape{1}) {
      starts = bare(starts.operand(0));
    }
    return ListWrite{x.operand(0), starts, x.operand(1), true};
  }
};

// Finds the results of a counted loop without the loop.
class Solver {
 public:
  Solver(OpenLoop& loop, AllSteps& steps)
      : loop_(loop), steps_(steps), results_(loop.next.size()) {}

  // Gives nothing unless all the wanted results can be had.
  Values solve(const std::vector<bool>& wanted) {
    // A cell may be fed by another, which has to come first.
    for (bool progress = true; progress;) {
      progress = false;
      for (size_t index = 0; index < results_.size(); ++index) {
        if (!results_[index]) progress |= recover_cell(index);
      }
    }
    for (size_t index = 0; index < results_.size(); ++index) {
      if (!results_[index])
        results_[index] = wanted[index] ? last_value(index) : loop_.initial[index];
      if (!results_[index]) return {};
    }
    return results_;
  }

 private:
  bool recover_cell(size_t index) {
    const Value hidden = loop_.variables[index];
    const Value next = loop_.next[index];
    const Masked update =
        Masked::read(next, is_map(next, Function::select) && next.operand(1) == hidden);
    if (update.flags && update.otherwise != hidden) return false;
    for (const CellStep& step : CellStep::readings(update.value)) {
      const int state = loop_.index_of(step.state);
      if (step.hidden != hidden || (step.state && !carries(state, step.next_state, update)))
        continue;
      if (std::ranges::any_of(step.spreads(), [&](Value x) { return loop_.varies(x); })) continue;
      const Value inputs = steps_.of(step.x);
      Value mask = update.flags ? steps_.of(update.flags) : Value();
      if (!inputs || (update.flags && !mask)) return false;

      if (mask) mask = merge_axes(update.inverted ? logical_not(mask) : mask, 1);
      const CellStep::Results run = step.run(
          op::Recurrent::forward, transpose(inputs, {1, 0, 2}), loop_.initial[index],
          step.state ? loop_.initial[state] : Value(), mask ? transpose(mask, {1, 0}) : mask);
      has_cells_ = true;
      results_[index] = last_state(index, run.hidden);
      if (step.state) results_[state] = last_state(state, run.state);
      add_outputs(update, transpose(run.sequence, {1, 0, 2}), mask);
      return true;
    }
    return false;
  }

  // Whether the variable takes `value` under the same mask as the hidden state does.
  bool carries(int index, Value value, const Masked& hidden) const {
    if (index < 0) return false;
    const Masked update = Masked::read(loop_.next[index], hidden.inverted);
    return update.value == value && update.flags == hidden.flags &&
           (!update.flags || update.otherwise == loop_.variables[index]);
  }

  // Under a mask the cell's own output is not to be had, but what loops make of it is: zeros on the
  // masked steps, or the output before.
  void add_outputs(const Masked& hidden, Value sequence, Value mask) {
    if (!mask) {
      steps_.add(hidden.value, sequence);
      return;
    }
    for (size_t index = 0; index < results_.size(); ++index) {
      const Value next = loop_.next[index];
      const std::optional<ListWrite> write = ListWrite::read(next);
      const Value output = bare(write ? write->item : next);
      const Masked masked = Masked::read(output, hidden.inverted);
      if (masked.value != hidden.value || masked.flags != hidden.flags) continue;
      if (is_filled_with(masked.otherwise, 0)) {
        steps_.add(output, select(unsqueeze(mask, {2}), sequence, 0));
      } else if (masked.otherwise == loop_.variables[index] &&
                 is_filled_with(loop_.initial[index], 0) && output == next) {
        steps_.add(output, sequence);
      }
    }
  }

  Value last_value(size_t index) {
    const Value variable = loop_.variables[index];
    const Value next = loop_.next[index];
    if (loop_.is_counter(variable)) {
      return reshape(cast(steps_.count(), variable.dtype()), shape_of(variable));
    }
    if (const auto write = ListWrite::read(next); write && write->list == variable) {
      return last_list(loop_.initial[index], *write);
    }
    // Without a cell, nothing makes up for keeping all steps of which only the last is wanted.
    const Value all = has_cells_ ? steps_.of(next) : Value();
    return all ? unless_idle(index, last_of(all)) : Value();
  }

  // A variable's result, from its value in the last step as [1 or no steps, ...]. With no steps it
  // is the first value, which may have another shape.
  Value unless_idle(size_t index, Value last) const {
    const auto choose = [](const Values& in) {
      return Values{in[0].extent(0) == 0 ? in[1] : squeeze(in[0], {0})};
    };
    return defer({last, loop_.initial[index]}, {}, {loop_.variables[index].type()}, choose,
                 op::Deferred::shapes)[0];
  }

  // The same for a cell's state, which has been broadcast even if there are no steps.
  Value last_state(size_t index, Value state) const {
    if (state.type().is_static() && state.type() == loop_.initial[index].type()) return state;
    const Value none = state.builder().integers({0});
    return unless_idle(index, slice(unsqueeze(state, {0}), 0, none, steps_.count()));
  }

  Value last_list(Value list, const ListWrite& write) {
    Value items = steps_.of(write.item);
    if (!items) return {};
    if (write.is_block) items = squeeze(items, {1});
    if (is_filled_with(write.index, 0)) return written(list, last_of(items));
    const bool fits =
        !write.is_block || (items.extent(0) >= 0 && items.extent(0) <= list.extent(0));
    return fits && loop_.is_counter(write.index) ? written(list, items) : Value();
  }

  static Value last_of(Value items) { return slice(items, 0, -1, to_end); }

  // The list with its first items replaced.
  static Value written(Value list, Value items) {
    Builder& builder = list.builder();
    const Value count = extent_of(items, 0);
    const bool is_reserved = list.op<op::ListReserve>() != nullptr;
    const Value length =
        is_reserved ? reshape(cast(list.operand(0), DType::int64), Ints{1}) : extent_of(list, 0);
    const Value rest_shape = concat({maximum(length - count, 0), extents_of(items, 1)}, 0);
    const Value rest = is_reserved ? broadcast(builder.scalar(items.dtype(), 0), rest_shape)
                                   : reshape(slice(list, 0, count, length), rest_shape);
    return concat({items, rest}, 0);
  }

  OpenLoop& loop_;
  AllSteps& steps_;
  Values results_;
  bool has_cells_ = false;
};

// Multiplies all steps of a sequence by their weights before the loop, in one larger product.
void hoist_products(OpenLoop& loop, AllSteps& steps) {
  const Value counter = *std::find_if(loop.variables.begin(), loop.variables.end(),
                                      [&](Value variable) { return loop.is_counter(variable); });
  const Value step = counter.rank() == 0 ? counter : reshape(counter, Ints{});
  const auto at_step = [&](Value all) { return gather(loop.hoist(all), step); };
  loop.rewrite_body([&](const Site& site) -> Values {
    if (site.op<op::MatMul>() == nullptr) return {};
    const Value result = site.copy()[0];
    if (const Value all = steps.of(result)) return {at_step(all)};
    const std::vector<BlockProduct> products = products_of(result);
    const Value all = products.size() == 2 && !products[0].spread && !loop.varies(site[2])
                          ? steps.of(products[0].source)
                          : Value();
    if (!all) return {result};
    const int64_t columns = result.extent(1);
    return {matmul(products[1].source, products[1].weights(columns)) +
            at_step(matmul(all, products[0].weights(columns), site[2]))};
  });
}

// The loop without what can be computed before it.
Values lightened(const Site& site, const std::vector<bool>& wanted) {
  OpenLoop loop(site);
  if (const Value count = loop.trip_count()) {
    AllSteps steps(loop, count);
    hoist_products(loop, steps);
  }
  return loop.close(wanted);
}

// Whether the While that gives `results` reads more than the site's did.
bool reads_hoisted_work(const Site& site, const Values& results) {
  const auto is_new = [&](Value x) { return std::ranges::count(site.operands, x) == 0; };
  const auto result = std::ranges::find_if(results, is_new);
  for (size_t at = 0; result != results.end() && at < result->producer()->inputs.size(); ++at) {
    if (is_new(result->operand(at))) return true;
  }
  return false;
}

Values simplify_loop(const Site& site, const std::vector<bool>& wanted) {
  OpenLoop loop(site);
  if (const Value count = loop.trip_count()) {
    AllSteps steps(loop, count);
    if (Values results = Solver(loop, steps).solve(wanted); !results.empty()) return results;
    missed(site.builder, "recurrent layer", "the body of the loop is no LSTM, GRU or simple cell");
  }
  if (Values results = lightened(site, wanted); !reads_hoisted_work(site, results)) return results;
  // That work may fail, so it must not run where the loop takes no turn.
  const Value starts = inline_graph(site.builder, *site.node.bodies[0], site.operands)[0];
  return if_else(
      starts, [&] { return lightened(site, wanted); }, [&] { return loop.initial; });
}

}  // namespace

Graph simplify_loops(Graph graph, Evaluator evaluator) {
  if (!contains<op::While>(graph)) return graph;
  const std::vector<int> uses = graph.use_counts();
  return rewrite(graph, evaluator, [&](const Site& site) -> Values {
    if (site.op<op::While>() == nullptr) return {};
    // A condition that may draw random numbers must be computed exactly once a turn.
    const auto is_hosted = [](const Node& node) { return node.op.hosted(); };
    if (std::ranges::any_of(site.node.bodies[0]->nodes, is_hosted)) return {};
    std::vector<bool> wanted;
    for (const ValueId output : site.node.outputs) wanted.push_back(uses[output] > 0);
    return simplify_loop(site, wanted);
  });
}

}  // namespace forerun::passes
