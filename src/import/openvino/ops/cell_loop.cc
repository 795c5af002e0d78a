#include "import/openvino/ops/cell_loop.h"

#include <algorithm>

#include "import/common/custom.h"
#include "import/openvino/ops/recurrent.h"
#include "import/openvino/scope.h"

namespace forerun::import::openvino {
namespace {

// What gives the elements of `endpoint`, behind any layers that only change their shape.
Endpoint behind_reshapes(const Network& body, Endpoint endpoint) {
  while (true) {
    const IrLayer& layer = body.layers[endpoint.layer];
    const bool reshapes =
        layer.key == "reshape" || layer.key == "squeeze" || layer.key == "unsqueeze";
    if (!reshapes || layer.inputs.empty()) return endpoint;
    endpoint = *layer.inputs[0].source;
  }
}

// Whether `step` is [batch, 1, width] or [1, batch, width], as `slicing` says, for these `rows`.
bool is_one_step(const Slicing& slicing, const Shape& step, Shape rows) {
  if (std::abs(slicing.stride) != 1 || slicing.axis < 0 || slicing.axis > 1 || rows.rank() != 2) {
    return false;
  }
  rows.insert(static_cast<int>(slicing.axis), 1);
  return rows == step;
}

// The inputs that feed the cell's first operands: the sequence, and then its own states.
std::vector<PortMap::Input> find_feeds(const Network& body, const PortMap& ports, size_t cell) {
  const IrLayer& layer = body.layers[cell];
  std::vector<PortMap::Input> feeds;
  for (size_t index = 0; index <= cell_states(layer) && index < layer.inputs.size(); ++index) {
    const Port& port = layer.inputs[index];
    const Endpoint source = behind_reshapes(body, *port.source);
    const auto feed =
        std::find_if(ports.inputs.begin(), ports.inputs.end(),
                     [&](const auto& input) { return input.parameter == source.layer; });
    if (feed == ports.inputs.end()) break;
    const bool fits = index == 0 ? feed->slicing && is_one_step(*feed->slicing,
                                                                body.port(source).shape, port.shape)
                                 : feed->next == Endpoint{cell, index - 1} && source == port.source;
    if (!fits) break;
    feeds.push_back(*feed);
  }
  return feeds;
}

}  // namespace

Values lower_cell_loop(const Call& call, const Network& body, const PortMap& ports) {
  const auto found = std::find_if(body.layers.begin(), body.layers.end(), cell_states);
  Session& session = call.scope().session();
  if (found == body.layers.end() || find_custom(session.translator.options(), {found->kind}))
    return {};
  const Operator* row = find_operator(*found);
  if (row == nullptr) return {};
  const size_t cell = found - body.layers.begin();
  const std::vector<PortMap::Input> feeds = find_feeds(body, ports, cell);
  if (feeds.size() != 1 + cell_states(*found)) return {};
  const Slicing& steps = *feeds[0].slicing;
  for (const auto& [source, slicing] : ports.outputs) {
    const bool is_sequence =
        slicing && slicing->stride == steps.stride &&
        behind_reshapes(body, source) == Endpoint{cell, 0} &&
        is_one_step(*slicing, body.port(source).shape, found->outputs[0].shape);
    const bool is_state = !slicing && source.layer == cell && source.output < cell_states(*found);
    if (!is_sequence && !is_state) return {};
  }

  // The weights must be the same in every iteration.
  Scope scope(session, body);
  for (const PortMap::Input& input : ports.inputs) {
    if (!input.slicing && !input.next) scope.feed(input.parameter, call[input.operand]);
  }
  std::vector<Endpoint> sources;
  for (const Port& port : std::span(found->inputs).subspan(feeds.size()))
    sources.push_back(*port.source);
  if (!scope.can_compute(sources)) return {};
  const Values weights = scope.compute(sources);
  if (std::any_of(weights.begin(), weights.end(), Translator::is_refused)) return {};

  Values operands;
  for (const PortMap::Input& feed : feeds) operands.push_back(call[feed.operand]);
  operands[0] = move_axis(slice(operands[0], steps.axis, steps.start, steps.end), steps.axis, 1);
  operands.insert(operands.end(), weights.begin(), weights.end());
  const Call step(scope, *found, operands);
  const Values computed =
      run_cell(step, steps.stride > 0 ? op::Recurrent::forward : op::Recurrent::backward);
  step.refuse_unread(*row);
  Values results;
  for (const auto& [source, slicing] : ports.outputs) {
    results.push_back(slicing ? move_axis(computed[0], 1, slicing->axis)
                              : computed[1 + source.output]);
  }
  return results;
}

}  // namespace forerun::import::openvino
