// An item is its kind, and then its bits, its letters, or its class, its keys and its items. Each
// run of these starts with its length.
#include "import/torch/script/literals.h"

#include <bit>

namespace forerun::import::torch {
namespace {

void encode_text(std::string_view text, Ints& code) {
  code.push_back(std::ssize(text));
  code.insert(code.end(), text.begin(), text.end());
}

void encode(Trace& trace, const Item& given, Ints& code, int depth) {
  constexpr size_t longest = 1 << 16;
  check_depth(depth);
  if (code.size() > longest)
    fail(Error::Kind::limit, "an attribute has grown past {} items", longest);
  const Item item = given.is(Item::symbol) ? trace.fix(given) : given;
  code.push_back(item.kind());
  if (item.is_literal_number()) {
    code.push_back(item.is(Item::real) ? std::bit_cast<int64_t>(item.as_real())
                                       : item.as_integer());
  } else if (item.is(Item::text)) {
    encode_text(item.as_text(), code);
  } else if (item.is_compound()) {
    encode_text(item.as_compound().type, code);
    for (const Items& run : {item.as_compound().keys, item.items()}) {
      code.push_back(std::ssize(run));
      for (const Item& part : run) encode(trace, part, code, depth + 1);
    }
  } else if (!item.is(Item::none)) {
    unsupported("it gains {}; keep a varying number of tensors in one, with torch.cat", item);
  }
}

class Decoder {
 public:
  Decoder(Heap& heap, const Ints& code) : heap_(heap), code_(code) {}

  Item item(int depth) {
    check_depth(depth);
    const int64_t kind = next();
    if (kind == Item::none) return Item(Item::none);
    if (kind == Item::boolean) return Item::of_flag(next() != 0);
    if (kind == Item::integer) return Item::of_integer(next());
    if (kind == Item::real) return Item::of_real(std::bit_cast<double>(next()));
    if (kind == Item::text) return text();
    const std::string& type = text().as_text();
    const Items keys = run(depth), items = run(depth);
    const bool is_list = kind == Item::list && keys.empty();
    if (kind < Item::list || kind > Item::object || (!is_list && keys.size() != items.size()))
      refuse();
    const Item result = heap_.compound(static_cast<Item::Kind>(kind), items, keys);
    result.as_compound().type = type;
    return result;
  }

 private:
  [[noreturn]] static void refuse() { misuse("the state is none that this model has given"); }

  int64_t next() {
    if (read_ == code_.size()) refuse();
    return code_[read_++];
  }

  Item text() {
    std::string letters;
    for (int64_t left = next(); left > 0; --left) letters += static_cast<char>(next());
    return heap_.text(letters);
  }

  Items run(int depth) {
    Items items;
    for (int64_t left = next(); left > 0; --left) items.push_back(item(depth + 1));
    return items;
  }

  Heap& heap_;
  const Ints& code_;
  size_t read_ = 0;
};

}  // namespace

Ints encode_literal(Trace& trace, const Item& item) {
  Ints code;
  encode(trace, item, code, 0);
  return code;
}

Item decode_literal(Heap& heap, const Ints& code) { return Decoder(heap, code).item(0); }

}  // namespace forerun::import::torch
