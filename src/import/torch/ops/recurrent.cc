// LSTM, GRU and plain recurrent layers, their cells, and packed sequences.

#include "graph/recurrent.h"
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

enum class Cell : uint8_t { lstm, gru, tanh, relu };

RecurrentCell describe(Cell cell) {
  if (cell == Cell::lstm) return {};
  if (cell == Cell::gru) return {.kind = RecurrentCell::gru, .reset_after = true};
  return {.kind = RecurrentCell::simple,
          .candidate = cell == Cell::relu ? Function::relu() : Function{Function::tanh}};
}

// Of one direction of one layer, as PyTorch keeps them.
struct CellWeights {
  Value input, hidden, input_bias, hidden_bias, projection;
};

// x is [batch, steps, features], and the states are [directions, batch, width].
Values run_layer(Cell cell, std::span<const CellWeights> directions, Value x, const Values& states,
                 Value mask) {
  const auto both = [&](Value CellWeights::*member) {
    Values parts;
    for (const CellWeights& weights : directions) parts.push_back(weights.*member);
    if (!parts[0]) return Value();
    const Value stacked = parts[0].rank() == 2 ? swap_axes(stack(parts, 0), 1, 2) : stack(parts, 0);
    // A GRU's gates come as r, z, n.
    return cell == Cell::gru ? reorder_gates(stacked, {1, 0, 2}) : stacked;
  };
  const DType dtype = directions[0].input.dtype();
  const op::Recurrent op{
      describe(cell), directions.size() == 2 ? op::Recurrent::both : op::Recurrent::forward, true};
  return recurrent(op, {.x = cast(x, dtype),
                        .weights = both(&CellWeights::input),
                        .recurrent_weights = both(&CellWeights::hidden),
                        .bias = both(&CellWeights::input_bias),
                        .recurrent_bias = both(&CellWeights::hidden_bias),
                        .mask = mask,
                        .initial_hidden = cast(states[0], dtype),
                        .initial_cell = cell == Cell::lstm ? cast(states.at(1), dtype) : Value(),
                        .projection = both(&CellWeights::projection)});
}

// A packed linear layer is its weights and its bias.
CellWeights unpack(Call& call, const Item& input, const Item& hidden) {
  const auto part = [&](const Item& item) { return call.operand(item, DType::float32); };
  return {part(input.at(0)), part(hidden.at(0)), part(input.at(1)), part(hidden.at(1))};
}

std::vector<CellWeights> read_weights(Call& call, size_t count) {
  const Items& items = call.item("params").items();
  const bool has_biases = call.flag("has_biases"),
             is_packed = !items.empty() && items[0].is(Item::object);
  const size_t each = items.size() / count, least = is_packed ? 1 : has_biases ? 4 : 2;
  if (each * count != items.size() || each < least || each > least + 1)
    invalid("{} weights do not suit {} cells", items.size(), count);
  std::vector<CellWeights> cells;
  for (size_t first = 0; first < items.size(); first += each) {
    const auto at = [&](size_t index, bool is_there) {
      return is_there ? read(call.trace(), items[first + index]) : Value();
    };
    // A quantised cell is (kind, tensors, reals, integers, packed layers).
    cells.push_back(is_packed ? unpack(call, items[first].at(4).at(0), items[first].at(4).at(1))
                              : CellWeights{at(0, true), at(1, true), at(2, has_biases),
                                            at(3, has_biases), at(least, each > least)});
  }
  return cells;
}

Values read_states(Call& call, Cell cell) {
  if (cell == Cell::lstm && call.item("hx").items().size() != 2)
    call.item("hx").expected("two states");
  return cell == Cell::lstm ? call.tensors("hx") : Values{call["hx"]};
}

// Packed data holds the rows of [steps, batch] that are present, in order.
Value pack(Value padded, Value present) {
  return gather(merge_axes(padded, 0, 2), pick(nonzero(reshape(present, Ints{-1})), 1, 0));
}

Value presence(Value batch_sizes, Value batch) {
  return less(count_up(batch), unsqueeze(batch_sizes, {1}));
}

Value unpack(Value data, Value present, double padding) {
  const Value ends = apply(op::Accumulate{}, {cast(reshape(present, Ints{-1}), DType::int64)});
  return select(with_trailing_axes(present, data.rank() - 1),
                gather(data, reshape(ends - 1, shape_of(present))), padding);
}

template <Cell cell>
Values lower_layers(Call& given) {
  const bool is_packed = !given.item(3).is(Item::boolean);
  Call call =
      is_packed
          ? given.as("data batch_sizes hx params has_biases num_layers dropout train bidirectional")
          : given;
  const int64_t layers = call.integer("num_layers"), ways = call.flag("bidirectional") ? 2 : 1;
  if (layers < 1 || layers > std::ssize(call.item("params").items()))
    invalid("there are {} layers", layers);
  if (call.flag("train") && call.number("dropout") > 0 && layers > 1) {
    unsupported("the layers have dropout between them; call model.eval() before saving the model");
  }
  const std::vector<CellWeights> weights = read_weights(call, layers * ways);
  const Values states = read_states(call, cell);
  const Value present =
      is_packed ? presence(call["batch_sizes"], extent_of(states[0], 1)) : Value();
  const auto swap = [&](Value x) {
    return !x || call.flag("batch_first") ? x : swap_axes(x, 0, 1);
  };

  Value x = swap(is_packed ? unpack(call[0], present, 0) : call[0]);
  std::vector<Values> finals(states.size());
  for (int64_t first = 0; first < layers * ways; first += ways) {
    Values initial;
    for (const Value state : states)
      initial.push_back(layers == 1 ? state : slice(state, 0, first, first + ways));
    const Values results =
        run_layer(cell, std::span(weights).subspan(first, ways), x, initial, swap(present));
    x = results[0];
    for (size_t state = 0; state < states.size(); ++state)
      finals[state].push_back(results[state + 1]);
  }
  Values results{is_packed ? pack(swap(x), present) : swap(x)};
  for (const Values& parts : finals) results.push_back(concat(parts, 0));
  return results;
}

template <Cell cell>
Result lower_cell(Call& call) {
  const CellWeights weights = call.item(2).is(Item::object)
                                  ? unpack(call, call.item(2), call.item(3))
                                  : CellWeights{call[2], call[3], call[4], call[5]};
  Values states = read_states(call, cell);
  for (Value& state : states) state = unsqueeze(state, {0});
  const Values results = run_layer(cell, {&weights, 1}, unsqueeze(call[0], {1}), states, {});
  const Value hidden = squeeze(results[1], {0});
  return cell == Cell::lstm ? Result(Values{hidden, squeeze(results[2], {0})}) : hidden;
}

Values lower_pack(Call& call) {
  const Value x = call.flag("batch_first") ? swap_axes(call[0], 0, 1) : call[0];
  const Value lengths = call.operand("lengths", DType::int64);
  const Value bounds = concat({extent_of(x, 0), lengths, call.builder().integers({1})}, 0);
  call.trace().require(
      reduce_all(Reduction::min, less_equal(slice(bounds, 0, 1, to_end), slice(bounds, 0, 0, -1))),
      Raised("the lengths of packed sequences must be sorted, at least 1 and within the input"));
  const Value present = less(unsqueeze(positions(x, 0), {1}), lengths);
  const Value sizes = reduce(Reduction::sum, cast(present, DType::int64), {1});
  return {pack(x, present),
          slice(sizes, 0, call.builder().integers({0}), reduce_all(Reduction::max, lengths))};
}

Values lower_pad_packed(Call& call) {
  const Value sizes = call["batch_sizes"];
  const Value missing =
      filled(maximum(call.sizes("total_length") - shape_of(sizes), 0), DType::int64, 0);
  const Value present = presence(concat({sizes, missing}, 0), pick(sizes, 0, 0));
  const Value padded = unpack(call[0], present, call.number("padding_value"));
  return {call.flag("batch_first") ? swap_axes(padded, 0, 1) : padded,
          reduce(Reduction::sum, cast(present, DType::int64), {0})};
}

constexpr std::string_view layer_parameters =
    "input hx params has_biases num_layers dropout train bidirectional batch_first dtype "
    "use_dynamic";
constexpr std::string_view cell_parameters = "input hx w_ih w_hh b_ih b_hh";

}  // namespace

Operators recurrent_operators() {
  static constexpr Operator table[] = {
      {"_pack_padded_sequence", lower_pack, "input lengths batch_first"},
      {"_pad_packed_sequence", lower_pad_packed,
       "data batch_sizes batch_first padding_value total_length"},
      {"gru", lower_layers<Cell::gru>, layer_parameters},
      {"gru_cell", lower_cell<Cell::gru>, cell_parameters},
      {"lstm", lower_layers<Cell::lstm>, layer_parameters},
      {"lstm_cell", lower_cell<Cell::lstm>, cell_parameters},
      {"quantized::quantized_gru_cell_dynamic", lower_cell<Cell::gru>, cell_parameters},
      {"quantized::quantized_lstm_cell_dynamic", lower_cell<Cell::lstm>, cell_parameters},
      {"quantized_gru", lower_layers<Cell::gru>, layer_parameters},
      {"quantized_lstm", lower_layers<Cell::lstm>, layer_parameters},
      {"rnn_relu", lower_layers<Cell::relu>, layer_parameters},
      {"rnn_relu_cell", lower_cell<Cell::relu>, cell_parameters},
      {"rnn_tanh", lower_layers<Cell::tanh>, layer_parameters},
      {"rnn_tanh_cell", lower_cell<Cell::tanh>, cell_parameters},
  };
  return table;
}

}  // namespace forerun::import::torch
