// At the first step of a cell that reads one index of a sequence, the whole recurrence is built on
// the guess that the other steps will follow. Each step that does is a slice of its result. That is
// right whatever follows; but a guess that fails wastes work, so the graph is then done again.
#include "passes/loops/roll_cells.h"

#include <algorithm>
#include <map>
#include <set>

#include "graph/arrange.h"
#include "graph/ops/elementwise.h"
#include "graph/rewrite.h"
#include "passes/loops/cell_step.h"

namespace forerun::passes {
namespace {

// One index along one axis of a tensor of rank 3.
struct Pick {
  Value sequence;
  int axis = 0;
  int64_t index = 0;

  int64_t length() const { return sequence.extent(axis); }
  bool operator==(const Pick&) const = default;
};

std::optional<Pick> read_pick(Value x) {
  const auto* dropped = x.op<op::Squeeze>();
  const Value part = dropped != nullptr ? x.operand(0) : Value();
  const auto* slice = part.op<op::Slice>();
  if (slice == nullptr || !part.has_rank() || part.rank() != 3 || slice->axes.size() != 1 ||
      slice->steps[0] != 1 || axis_mask(slice->axes, 3) != axis_mask(dropped->axes, 3) ||
      !part.operand(1).is_constant()) {
    return {};
  }
  Pick pick{part.operand(0), normalize_axis(slice->axes[0], 3)};
  if (pick.length() == Shape::free) return {};
  pick.index = op::Slice::resolve(pick.length(), part.operand(1).integers()[0], to_end, 1).first;
  return pick;
}

struct Chain {
  const Node* start;
  CellStep cell;
  CellStep::Results results;
  int64_t direction;
  int64_t first_index;  // Of the part of the sequence that `results` covers.
  // What the next step has to read.
  Pick input;
  Value state;

  // Whether all that the step is broadcast to was seen at the first step.
  bool has_rows_for(const CellStep& step) const {
    Values seen = cell.spreads();
    seen.insert(seen.end(), {cell.x, cell.hidden});
    return std::ranges::all_of(step.spreads(),
                               [&](Value spread) { return std::ranges::count(seen, spread) > 0; });
  }
  bool is_ending() const { return input.index == (direction > 0 ? input.length() - 1 : 0); }
  bool is_complete() const { return input.index < 0 || input.index >= input.length(); }
};

// By value, whether a MatMul reads it, or a Concat as before one.
std::vector<bool> feeds_product(const Graph& graph) {
  std::vector<bool> feeds(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (!node.op.is_one_of<op::MatMul, op::Concat>()) continue;
    for (const ValueId input : node.inputs) {
      if (input != no_value) feeds[input] = true;
    }
  }
  return feeds;
}

class Roller {
 public:
  explicit Roller(const std::set<const Node*>& failed) : failed_(failed) {}

  Graph roll(const Graph& graph, Evaluator evaluator) {
    Builder builder(evaluator);
    Values inputs;
    for (const ValueId input : graph.inputs) inputs.push_back(builder.input(graph.type(input)));
    const std::vector<bool> feeds = feeds_product(graph);
    const Values outputs = inline_graph(builder, graph, inputs, [&](const Site& site) {
      Values results = site.copy(with_final_states(site.operands));
      if (site.op<op::Map>() == nullptr) return results;
      const Value rolled = take_step(site.node, results[0], feeds[site.node.outputs[0]]);
      return rolled ? Values{rolled} : results;
    });
    return std::move(builder).finish(inputs, with_final_states(outputs));
  }

  // The first steps of the chains that broke off.
  std::set<const Node*> failures() const {
    std::set<const Node*> starts;
    for (const auto& [output, chain] : chains_) starts.insert(chain.start);
    return starts;
  }

 private:
  // An LSTM's last c is computed before the step is recognised, so its readers are redirected.
  Values with_final_states(Values values) const {
    for (Value& value : values) {
      if (const auto found = final_states_.find(value.id()); found != final_states_.end()) {
        value = found->second;
      }
    }
    return values;
  }

  // Each output but the last goes into the next step's product, which tells it from a mere gate.
  Value take_step(const Node& node, Value output, bool feeds) {
    const auto is_ending = [](const auto& entry) { return entry.second.is_ending(); };
    if (!feeds && std::none_of(chains_.begin(), chains_.end(), is_ending)) return {};
    const std::vector<CellStep> readings = CellStep::readings(output);
    for (const CellStep& step : readings) {
      const auto found = chains_.find(step.hidden.id());
      if (found == chains_.end()) continue;
      const Chain& chain = found->second;
      if (read_pick(step.x) == chain.input && step.state == chain.state &&
          step.has_weights_of(chain.cell) && chain.has_rows_for(step)) {
        return advance(chains_.extract(found).mapped(), step);
      }
    }
    for (const CellStep& step : readings) {
      const std::optional<Pick> input = read_pick(step.x);
      if (feeds && input && !failed_.contains(&node) && input->length() > 2)
        return start(node, step, *input);
    }
    return {};
  }

  // A first step on a state of zeros may have been simplified away, so a chain can start further
  // in.
  Value start(const Node& node, const CellStep& step, const Pick& input) {
    const bool forward = 2 * input.index < input.length();
    const int64_t first = forward ? input.index : 0;
    const Value part = slice(input.sequence, input.axis, first, forward ? to_end : input.index + 1);
    const CellStep::Results results =
        step.run(forward ? op::Recurrent::forward : op::Recurrent::backward,
                 move_axis(part, input.axis, 1), step.hidden, step.state);
    return advance({&node, step, results, forward ? 1 : -1, first, input}, step);
  }

  Value advance(Chain chain, const CellStep& step) {
    const Value output = pick(chain.results.sequence, 1, chain.input.index - chain.first_index);
    chain.input.index += chain.direction;
    chain.state = step.next_state;
    if (!chain.is_complete()) {
      chains_.emplace(output.id(), std::move(chain));
    } else if (chain.state) {
      final_states_.emplace(chain.state.id(), chain.results.state);
    }
    return output;
  }

  const std::set<const Node*>& failed_;
  std::map<ValueId, Chain> chains_;  // Those that are not complete, by their last output.
  std::map<ValueId, Value> final_states_;
};

// Whether there are the slices and products for a cell of three steps.
bool may_hold_cells(const Graph& graph) {
  int picks = 0;
  int products = 0;
  for (const Node& node : graph.nodes) {
    products += node.op.is<op::MatMul>() ? 1 : 0;
    const int32_t source = node.op.is<op::Squeeze>() ? graph.values[node.inputs[0]].producer : -1;
    picks += source >= 0 && graph.nodes[source].op.is<op::Slice>() &&
                     is_float(graph.type(node.inputs[0]).dtype)
                 ? 1
                 : 0;
  }
  return std::min(picks, products) > 2;
}

}  // namespace

Graph roll_cells(Graph graph, Evaluator evaluator) {
  constexpr int most_attempts = 3;
  std::set<const Node*> failed;
  for (int attempt = 0; attempt < most_attempts && may_hold_cells(graph); ++attempt) {
    Roller roller(failed);
    Graph rolled = roller.roll(graph, evaluator);
    if (roller.failures().empty()) return rolled;
    failed.merge(roller.failures());
  }
  return graph;
}

}  // namespace forerun::passes
