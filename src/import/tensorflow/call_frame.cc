#include "import/tensorflow/call_frame.h"

#include <algorithm>

#include "graph/arithmetic.h"

namespace forerun::import::tensorflow {

CallFrame::CallFrame(Session& session, const Network& network, const Regions& regions, Feeding feed)
    : session_(session),
      network_(network),
      regions_(regions),
      feed_(std::move(feed)),
      results_(network.nodes.size()),
      marks_(network.nodes.size()) {}

void CallFrame::set(int node, Items results) {
  if (feed_) feed_(node, results);
  results_[node] = std::move(results);
  marks_[node] = Mark::done;
}

void CallFrame::run(const std::vector<int>& nodes) {
  const auto needs = [&](int node) {
    if (regions_.closes_region(node)) return region(node).boundary;
    return regions_.is_loop_head(node) ? std::vector<int>() : network_.nodes[node].sources();
  };
  walk(network_, nodes, marks_, needs, [&](int node) { visit(node); });
}

Items CallFrame::evaluate(const std::vector<Endpoint>& tensors) {
  Items found;
  for (const Endpoint tensor : tensors) {
    run({tensor.node});
    found.push_back(item(tensor));
  }
  return found;
}

// A refused node has one item for all of its results.
Item CallFrame::item(Endpoint tensor) const {
  const Items& results = results_[tensor.node];
  if (tensor.result < std::ssize(results)) return results[tensor.result];
  return !results.empty() && Translator::is_refused(results.back().value) ? results.back() : Item();
}

Items CallFrame::items(const std::vector<Endpoint>& tensors) const {
  Items found;
  found.reserve(tensors.size());
  for (const Endpoint tensor : tensors) found.push_back(item(tensor));
  return found;
}

const Region& CallFrame::region(int closer) {
  const auto [found, is_new] = found_regions_.try_emplace(closer);
  if (is_new) {
    found->second = regions_.closed_by(closer);
    session_.spend(found->second.interior.size());
  }
  return found->second;
}

void CallFrame::visit(int node) {
  session_.spend(0);
  const NodeDef& definition = network_.nodes[node];
  if (!regions_.closes_region(node)) {
    set(node, session_.lower(definition, items(definition.inputs)));
    return;
  }
  const Region& closed = region(node);
  const bool is_loop = plain_op(definition) == "Exit";
  const Items results = session_.guarded(
      definition, {}, [&] { return is_loop ? lower_loop(closed) : lower_branches(closed); });
  forget(closed);
  // A Merge also tells which of its inputs it passed on, in the second half of the results.
  const size_t count = closed.closers.size();
  for (size_t index = 0; index < count; ++index) {
    Items own{results[std::min(index, results.size() - 1)]};
    if (results.size() == 2 * count) own.push_back(results[count + index]);
    set(closed.closers[index], own);
  }
}

void CallFrame::forget(const Region& region) {
  for (const int node : region.interior) marks_[node] = Mark::fresh;
}

Items CallFrame::reach(const Region& region) const {
  Items outer;
  for (const int node : region.boundary) {
    outer.insert(outer.end(), results_[node].begin(), results_[node].end());
  }
  return outer;
}

Items CallFrame::lower_branches(const Region& region) {
  Item condition;
  std::array<std::vector<Endpoint>, 2> sides;
  Ints true_inputs;
  for (const int closer : region.closers) {
    const std::vector<Endpoint>& inputs = network_.nodes[closer].inputs;
    for (const Endpoint input : inputs) {
      const Place place = regions_.place(input);
      if (inputs.size() != 2 || place.depth != regions_.depth(closer) + 1) break;
      const std::vector<Endpoint>& switched = network_.nodes[place.opener].inputs;
      if (switched.size() != 2) break;
      const Item predicate = item(switched[1]);
      if (condition.value && predicate.value != condition.value) break;
      condition = predicate;
      sides[place.side ? 1 : 0].push_back(input);
    }
    true_inputs.push_back(regions_.place(inputs.at(0)).side ? 0 : 1);
    if (sides[0].size() != true_inputs.size() || sides[1].size() != true_inputs.size()) {
      unsupported("its inputs are not the two sides of one condition");
    }
  }
  return session_.guarded(network_.nodes[region.closers[0]], {condition}, [&] {
    const auto side = [&](int taken) {
      forget(region);
      return evaluate(sides[taken]);
    };
    const Value holds = session_.tensor(condition);
    Items results = session_.branch(
        holds, reach(region), [&] { return side(1); }, [&] { return side(0); });
    for (const int64_t index : true_inputs) {
      results.push_back({cast(index == 1 ? holds : logical_not(holds), DType::int32)});
    }
    return results;
  });
}

// Each variable is Enter -> Merge -> Switch -> body -> NextIteration -> Merge, and leaves the loop
// through an Exit on the Switch.
Items CallFrame::lower_loop(const Region& region) {
  const int depth = regions_.depth(region.closers[0]) + 1;
  std::vector<int> heads;
  std::vector<Endpoint> entries;
  std::vector<Endpoint> updates;
  for (const int node : region.interior) {
    if (regions_.depth(node) != depth || !regions_.is_loop_head(node)) continue;
    heads.push_back(node);
    for (const Endpoint input : network_.nodes[node].inputs) {
      (plain_op(network_.nodes[input.node]) == "NextIteration" ? updates : entries)
          .push_back(input);
    }
  }

  Endpoint predicate;
  std::vector<size_t> leaving;
  for (const int exit : region.closers) {
    const std::vector<Endpoint>& switched =
        network_.nodes[network_.nodes[exit].sources().back()].inputs;
    const auto head = switched.size() == 2 ? std::find(heads.begin(), heads.end(), switched[0].node)
                                           : heads.end();
    if (head == heads.end()) unsupported("it does not leave a loop in the usual way");
    leaving.push_back(static_cast<size_t>(head - heads.begin()));
    predicate = switched[1];
  }

  const auto given = [&](const Items& variables, const std::vector<Endpoint>& tensors) {
    forget(region);
    for (size_t index = 0; index < heads.size(); ++index) set(heads[index], {variables[index]});
    return evaluate(tensors);
  };
  forget(region);
  const Items last = session_.loop(
      evaluate(entries), reach(region),
      [&](const Items& variables) { return session_.tensor(given(variables, {predicate})[0]); },
      [&](const Items& variables) { return given(variables, updates); });
  Items results;
  for (const size_t variable : leaving) results.push_back(last[variable]);
  return results;
}

}  // namespace forerun::import::tensorflow
