// Follows a function's instructions on a stack of values. Nothing is executed: each one either
// works out a constant or adds ops.
#include <algorithm>

#include "import/common/base64.h"
#include "import/keras/lambda/python.h"

namespace forerun::import::keras {
namespace {

// Up to Keras 2.0 the bytes are stored as the characters of those numbers, except where they
// happened to spell an escape. Later they are base64, which has no zero.
std::string marshalled_bytes(const Config& stored) {
  const std::string& text = stored.text();
  if (text.find('\0') == std::string::npos) return decode_base64(text);
  std::string bytes;
  for (size_t at = 0; at < text.size();) {
    uint32_t point = static_cast<uint8_t>(text[at++]);
    const int more = point < 0xc0 ? 0 : point < 0xe0 ? 1 : point < 0xf0 ? 2 : 3;
    if (more > 0) point &= 0x3f >> more;
    for (int done = 0; done < more && at < text.size(); ++done)
      point = point << 6 | (text[at++] & 63);
    bytes += point < 0x100     ? std::string(1, static_cast<char>(point))
             : point < 0x10000 ? fmt::format("\\u{:04x}", point)
                               : fmt::format("\\U{:08x}", point);
  }
  return bytes;
}

[[noreturn]] void inconsistent() { invalid("its function's instructions do not fit together"); }

template <class List>
auto& item_at(List& list, size_t index) {
  if (index >= list.size()) inconsistent();
  return list[index];
}

class Frame {
 public:
  Frame(Python& python, const Code& code)
      : python_(python), code_(code), variables_(code.variables.size()) {}

  // Gives the last of the first `end` variables their values, as defaults and closures do.
  void fill_up_to(size_t end, const Config& values) {
    if (values.size() > end) inconsistent();
    std::ranges::copy(values.items(), std::span(variables_).subspan(end - values.size()).begin());
  }

  void bind(std::vector<Config> positional, const Config& keywords, const Config& offered) {
    if (positional.size() > code_.positional_count) {
      invalid("its function takes {} arguments, and is given {}", code_.positional_count,
              positional.size());
    }
    std::ranges::move(positional, variables_.begin());
    const auto parameters =
        std::span(code_.variables).first(code_.positional_count + code_.keyword_only_count);
    for (const Config* given : {&keywords, &offered}) {
      for (const Config& value : given->items()) {
        const auto found = std::ranges::find(parameters, value.key());
        if (found != parameters.end()) {
          variables_[found - parameters.begin()] = value;
        } else if (given == &keywords) {
          invalid(R"(its function has no parameter "{}")", value.key());
        }
      }
    }
  }

  Config run(const std::vector<Instruction>& instructions) {
    for (const Instruction& instruction : instructions) step(instruction);
    return pop();
  }

 private:
  void push(Config value) {
    python_.copies.spend(value);
    stack_.push_back(std::move(value));
  }

  Config& peek(size_t depth) { return item_at(stack_, stack_.size() - depth); }

  std::vector<Config> pop(size_t count) {
    if (count > stack_.size()) inconsistent();
    const auto first = stack_.end() - static_cast<ptrdiff_t>(count);
    std::vector<Config> values(std::move_iterator{first}, std::move_iterator{stack_.end()});
    stack_.erase(first, stack_.end());
    return values;
  }

  Config pop() { return std::move(pop(1)[0]); }

  void step(const Instruction& instruction) {
    using enum Instruction::Action;
    const uint32_t argument = instruction.argument;
    switch (instruction.action) {
      case load_constant: return push(item_at(code_.constants, argument));
      case load_integer: return push(Config(Config::whole, argument));
      case load_variable:
        if (const std::optional<Config>& value = item_at(variables_, argument)) return push(*value);
        unsupported(R"(the value of "{}" is not in the file)", code_.variables[argument]);
      case store_variable: item_at(variables_, argument) = this->pop(); return;
      case load_global: return push(python_.global(item_at(code_.names, argument)));
      case load_attribute:
        return push(python_.attribute(this->pop(), item_at(code_.names, argument)));
      case import_module: {  // Without names to take from it, that gives the outermost package.
        const std::string& path = item_at(code_.names, argument);
        return push(python_.named(this->pop(2)[1] ? path : path.substr(0, path.find('.'))));
      }
      case import_from: return push(python_.attribute(peek(1), item_at(code_.names, argument)));

      case Instruction::pop: this->pop(); return;
      case copy: return push(peek(argument));
      case swap: return std::swap(peek(1), peek(argument));
      case rotate: std::rotate(&peek(argument), &peek(1), &peek(1) + 1); return;

      case negate: return push(python_.negate(this->pop()));
      case invert: return push(python_.invert(this->pop()));
      case logical_not: return push(Config::of_flag(!this->pop().flag()));
      case binary: {
        const std::vector<Config> sides = this->pop(2);
        return push(python_.apply(static_cast<Operator>(argument), sides[0], sides[1]));
      }
      case return_top: return;
      default:
        return instruction.action < name_arguments ? arrange(instruction) : make_call(instruction);
    }
  }

  // Builds a list or a slice, or takes a list apart.
  void arrange(const Instruction& instruction) {
    const uint32_t argument = instruction.argument;
    switch (instruction.action) {
      case Instruction::build_list: return push(Config::of_list(pop(argument)));
      case Instruction::build_slice: {
        const Config parts = Config::of_list(pop(argument));
        return push(slice_of(parts.item(0), parts.item(1), parts.item(2)));
      }
      case Instruction::subscript_range: {
        const Config stop = (argument & 2) != 0 ? pop() : Config();
        const Config start = (argument & 1) != 0 ? pop() : Config();
        return push(python_.apply(Operator::subscript, pop(), slice_of(start, stop, {})));
      }
      case Instruction::append: push(Config::of_list({pop()})); [[fallthrough]];
      case Instruction::extend:
        if (argument != 1) inconsistent();
        return join(2);
      case Instruction::join_lists: return join(argument);
      default: {
        const std::vector<Config> items = python_.items_of(pop());
        if (items.size() != argument) {
          invalid("its function unpacks {} values into {}", items.size(), argument);
        }
        std::for_each(items.rbegin(), items.rend(), [&](const Config& item) { push(item); });
      }
    }
  }

  void join(size_t count) {
    Config joined(Config::list);
    for (const Config& part : pop(count)) {
      std::ranges::move(python_.items_of(part), std::back_inserter(joined.items()));
    }
    push(std::move(joined));
  }

  void make_call(const Instruction& instruction) {
    uint32_t count = instruction.argument;
    Config keywords(Config::dict);
    if (instruction.action == Instruction::name_arguments) {
      names_ = item_at(code_.constants, count);
      return;
    }
    if (instruction.action == Instruction::call_with_names) names_ = pop();
    if (instruction.action == Instruction::call_with_pairs) {
      for (; count > 0xff; count -= 0x100) {
        std::vector<Config> pair = pop(2);
        keywords.set(pair[0].text(), std::move(pair[1]));
      }
    }
    for (; names_.size() > 0; names_.items().pop_back(), --count) {
      keywords.set(names_.items().back().text(), pop());
    }
    std::vector<Config> positional =
        instruction.action == Instruction::call_with_list ? python_.items_of(pop()) : pop(count);
    push(python_.call(pop(), std::move(positional), keywords));
  }

  Python& python_;
  const Code& code_;
  std::vector<std::optional<Config>> variables_;
  std::vector<Config> stack_;
  Config names_;  // Of the last arguments of the next call.
};

}  // namespace

Config interpret(Python& python, const Config& stored, std::vector<Config> positional,
                 const Config& keywords, const Config& offered) {
  // Keras 1.0 stores only the code, and Keras 3 a dictionary of the parts or of their list.
  const auto field = [&](size_t place, const char* key) -> const Config& {
    if (!stored.is(Config::dict)) return stored.item(place);
    const Config& parts = stored["config"];
    return parts.has("value") ? parts["value"].item(place) : parts[key];
  };
  const Config& text = stored.is(Config::string) ? stored : field(0, "code");
  python.copies.spend(text);
  const Code code = read_code(marshalled_bytes(text));
  if (code.takes_any_number) unsupported("its function takes *args or **kwargs");
  const std::vector<Instruction> instructions = decode(code);
  Frame frame(python, code);
  frame.fill_up_to(code.positional_count, field(1, "defaults"));
  frame.fill_up_to(code.variables.size(), field(2, "closure"));
  frame.bind(std::move(positional), keywords, offered);
  return frame.run(instructions);
}

}  // namespace forerun::import::keras
