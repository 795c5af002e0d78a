#include "import/torch/pickle.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <unordered_map>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/torch/dtypes.h"
#include "import/torch/tensors.h"
#include "io/bytes.h"

namespace forerun::import::torch {
namespace {

constexpr std::pair<std::string_view, int64_t> storage_codes[] = {
    {"Byte", 0},   {"Char", 1},    {"Short", 2},   {"Int", 3},          {"Long", 4},
    {"Half", 5},   {"Float", 6},   {"Double", 7},  {"ComplexFloat", 9}, {"Bool", 11},
    {"QInt8", 12}, {"QUInt8", 13}, {"QInt32", 14}, {"BFloat16", 15},
};

enum class Opcode : uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  binfloat = 'G',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  none = 'N',
  binpersid = 'Q',
  reduce = 'R',
  binunicode = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  appends = 'e',
  binget = 'h',
  long_binget = 'j',
  binput = 'q',
  long_binput = 'r',
  setitem = 's',
  tuple = 't',
  setitems = 'u',
  empty_dict = '}',
  proto = 0x80,
  newobj = 0x81,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  long1 = 0x8a,
};

class Unpickler {
 public:
  Unpickler(Trace& trace, Archive& archive, const std::string& name, Restore restore)
      : trace_(trace),
        heap_(trace.heap),
        archive_(archive),
        name_(name),
        rest_(archive.text(name + ".pkl")),
        restore_(restore) {}

  Item read() {
    while (true) {
      heap_.spend(1);
      const auto opcode = static_cast<Opcode>(number(1));
      if (opcode == Opcode::stop) return pop();
      step(opcode);
    }
  }

 private:
  std::string_view take(size_t count) {
    if (count > rest_.size()) invalid("it is cut short");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  uint64_t number(size_t bytes) {
    uint64_t result = 0;
    if (bytes > sizeof(result)) unsupported("an integer has more than 64 bits");
    std::memcpy(&result, take(bytes).data(), bytes);
    return result;
  }

  Item signed_number(size_t bytes) {
    const uint64_t bits = number(bytes);
    const size_t spare = (64 - 8 * bytes) % 64;
    return Item::of_integer(static_cast<int64_t>(bits << spare) >> spare);
  }

  std::string line() {
    const std::string_view text = take(rest_.find('\n'));
    take(1);
    return std::string(text);
  }

  Items pop(size_t count) {
    if (count > stack_.size()) invalid("an opcode lacks its operands");
    const Items taken(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return taken;
  }
  Item pop() { return pop(1)[0]; }
  Item top() { return stack_.emplace_back(pop()); }
  void push(const Item& item) { stack_.push_back(item); }

  Items pop_marked() {
    if (marks_.empty()) invalid("an opcode lacks its mark");
    const size_t mark = marks_.back();
    marks_.pop_back();
    return pop(stack_.size() - mark);
  }

  void append(const Items& items) {
    if (!top().is(Item::list)) top().expected("a list");
    Items& list = top().as_compound().items;
    list.insert(list.end(), items.begin(), items.end());
  }

  void set_items(const Items& pairs) {
    if (!top().is(Item::dict)) top().expected("a dictionary");
    Compound& dict = top().as_compound();
    for (size_t index = 0; index + 1 < pairs.size(); index += 2) {
      dict.keys.push_back(pairs[index]);
      dict.items.push_back(pairs[index + 1]);
    }
  }

  void step(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case proto: take(1); return;
      case mark: return marks_.push_back(stack_.size());
      case none: return push(Item(Item::none));
      case newtrue:
      case newfalse: return push(Item::of_flag(opcode == newtrue));
      case binint: return push(signed_number(4));
      case binint1:
      case binint2:
        return push(Item::of_integer(static_cast<int64_t>(number(opcode == binint1 ? 1 : 2))));
      case long1: return push(signed_number(number(1)));
      case binfloat:
        return push(Item::of_real(std::bit_cast<double>(__builtin_bswap64(number(8)))));
      case binunicode: return push(heap_.text(std::string(take(number(4)))));
      case empty_list:
      case empty_tuple: return push(heap_.list({}));
      case empty_dict: return push(heap_.compound(Item::dict));
      case tuple: return push(heap_.list(pop_marked()));
      case tuple1: return push(heap_.list(pop(1)));
      case tuple2: return push(heap_.list(pop(2)));
      case tuple3: return push(heap_.list(pop(3)));
      case Opcode::append: return this->append(pop(1));
      case appends: return this->append(pop_marked());
      case setitem: return set_items(pop(2));
      case setitems: return set_items(pop_marked());
      case binput:
      case long_binput: memo_[number(opcode == binput ? 1 : 4)] = top(); return;
      case binget:
      case long_binget: {
        const auto found = memo_.find(number(opcode == binget ? 1 : 4));
        if (found == memo_.end()) invalid("it refers to something that it has not defined");
        return push(found->second);
      }
      case global: {
        const std::string module = line();
        return push(heap_.text(module + '.' + line(), Item::name));
      }
      case binpersid: return;  // The tuple that names a storage stands for it.
      case reduce: {
        const Items operands = pop(2);
        return push(construct(operands[0].as_text(), operands[1], 0));
      }
      case newobj: {
        const std::string& type = pop(2)[0].as_text();
        if (!type.starts_with("__torch__.")) refuse_global(type);
        push(heap_.compound(Item::object));
        top().as_compound().type = type;
        return;
      }
      case build: {
        // The state of a dictionary is only its metadata.
        const Item state = pop();
        if (top().is(Item::object)) restore_(top(), state);
        return;
      }
      default: invalid("the opcode {:#04x} is none that PyTorch writes", static_cast<int>(opcode));
    }
  }

  [[noreturn]] static void refuse_global(const std::string& name) {
    unsupported("it asks for {}, which is not among the data that Forerun reads", name);
  }

  Item construct(const std::string& name, const Item& arguments, int depth) {
    check_depth(depth);
    if (name == "collections.OrderedDict") return heap_.compound(Item::dict);
    if (name == "torch.device") return heap_.text("cpu");
    if (name == "torch._utils._rebuild_tensor_v2") return rebuild_tensor(arguments);
    if (name == "torch._utils._rebuild_qtensor") return rebuild_quantized(arguments);
    if (name == "torch._tensor._rebuild_from_type_v2" &&
        arguments.at(1).as_text() == "torch.Tensor") {
      return construct(arguments.at(0).as_text(), arguments.at(2), depth + 1);
    }
    // A member of an enumeration is its value.
    if (name.starts_with("__torch__.")) return arguments;
    // These only give their first argument a type.
    for (const std::string_view wrapper :
         {"torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state",
          "torch.Size", "torch.jit._pickle.build_intlist", "torch.jit._pickle.build_doublelist",
          "torch.jit._pickle.build_boollist", "torch.jit._pickle.build_tensorlist",
          "torch.jit._pickle.restore_type_tag"}) {
      if (name == wrapper) return arguments.at(0);
    }
    refuse_global(name);
  }

  // (("storage", type, key, device, count), offset, sizes, strides, ...)
  Item rebuild_tensor(const Item& arguments) {
    const std::string& type = arguments.at(0).at(1).as_text();
    const auto* code = std::ranges::find_if(storage_codes, [&](const auto& entry) {
      return type == fmt::format("torch.{}Storage", entry.first);
    });
    if (code == std::end(storage_codes)) refuse_global(type);
    // Of the inputs that a module was traced with, only the types are saved.
    if (name_ == "traced_inputs") {
      const DType dtype = dtype_of_code(code->second);
      return heap_.tensor(trace_.builder().input({dtype, Shape(arguments.at(2).as_integers())}));
    }
    const std::string member = name_ + '/' + arguments.at(0).at(2).as_text();
    return stored_tensor(trace_, archive_.read(member), code->second, arguments.at(2).as_integers(),
                         arguments.at(3).as_integers(), arguments.at(1).as_integer());
  }

  // The fifth argument is (scheme, scale, zero point), with an axis if those are tensors.
  Item rebuild_quantized(const Item& arguments) {
    const Value levels = torch::read(trace_, rebuild_tensor(arguments));
    const Item& scheme = arguments.at(4);
    const bool per_tensor = scheme.at(0).as_text() == "torch.per_tensor_affine";
    if (!per_tensor && scheme.at(0).as_text() != "torch.per_channel_affine") {
      refuse_global(scheme.at(0).as_text());
    }
    const auto parameter = [&](size_t index, DType dtype) {
      if (per_tensor) return scheme.at(index).as_value(trace_.builder(), dtype);
      Ints shape(levels.rank(), 1);
      shape[normalize_axis(scheme.at(3).as_integer(), levels.rank())] = -1;
      return reshape(cast(torch::read(trace_, scheme.at(index)), dtype), shape);
    };
    const Item result = heap_.tensor(apply(
        op::Dequantize{}, {levels, parameter(1, DType::float32), parameter(2, levels.dtype())}));
    if (per_tensor) {
      result.as_view().grid =
          Grid{scheme.at(1).as_real(), scheme.at(2).as_integer(), levels.dtype()};
    }
    return result;
  }

  Trace& trace_;
  Heap& heap_;
  Archive& archive_;
  std::string name_;
  std::string_view rest_;
  Restore restore_;
  Items stack_;
  std::vector<size_t> marks_;
  std::unordered_map<uint64_t, Item> memo_;
};

}  // namespace

Item read_pickle(Trace& trace, Archive& archive, const std::string& name, Restore restore) {
  try {
    return Unpickler(trace, archive, name, restore).read();
  } catch (const Error& error) {
    throw error.within(name + ".pkl");
  }
}

Item read_saved(Trace& trace, const io::ZipMember& file) {
  Archive archive(file);
  return read_pickle(trace, archive, "data", [](const Item& object, const Item& /*state*/) {
    unsupported("an object of the class {} is not supported", object.as_compound().type);
  });
}

Item stored_tensor(Trace& trace, const io::ZipMember& storage, int64_t code, const Ints& sizes,
                   const Ints& strides, int64_t offset) {
  const bool is_complex = code == complex64_code;
  const DType dtype = is_complex ? DType::float32 : dtype_of_code(code);
  // A byte that is neither 0 nor 1 is no valid bool.
  const DType stored = dtype == DType::boolean ? DType::uint8 : dtype;
  const size_t count = storage.bytes.size() / size_of(stored);
  const Value flat = trace.builder().constant(
      tensor_over(stored, {static_cast<int64_t>(count)},
                  storage.bytes.first(count * size_of(stored)), storage.owner));
  const auto part = [&](Value elements) {
    return trace.heap.tensor(cast(strided(elements, sizes, strides, offset), dtype));
  };
  if (!is_complex) return part(flat);
  return trace.heap.compound(
      Item::complex, {part(slice(flat, 0, 0, to_end, 2)), part(slice(flat, 0, 1, to_end, 2))});
}

}  // namespace forerun::import::torch
