// Parses one function. There are no infix operators, as PyTorch prints each as a call.
#include <cmath>
#include <unordered_map>

#include "import/torch/script/syntax.h"
#include "import/torch/script/tokens.h"

namespace forerun::import::torch {
namespace {

class Parser {
 public:
  Parser(std::string_view source, Heap& heap) : tokens_(source, heap) {}

  Routine routine() {
    Routine result;
    const size_t indent = tokens_.indent();
    tokens_.expect("def");
    tokens_.take_word();
    tokens_.expect("(");
    while (!tokens_.skip(")")) {
      result.parameters.push_back(declaration());
      if (!tokens_.is(")")) tokens_.expect(",");
    }
    if (tokens_.skip("->")) result.result_type = expression(0);
    for (const Declaration& parameter : result.parameters) slots_[parameter.name] = slot_count_++;
    result.body = block(indent, 0);
    result.slot_count = slot_count_;
    return result;
  }

  Declaration declaration() {
    Declaration result{tokens_.take_word()};
    if (tokens_.skip(":")) result.type = expression(0);
    if (tokens_.skip("=")) result.fallback = expression(0);
    return result;
  }

 private:
  Block block(size_t outer_indent, int depth) {
    check_depth(depth);
    tokens_.expect(":");
    tokens_.expect("\n");
    Block statements;
    while (tokens_.kind() != Tokens::end && tokens_.indent() > outer_indent) {
      add_statement(statements, depth + 1);
    }
    return statements;
  }

  void add_statement(Block& statements, int depth) {
    const size_t indent = tokens_.indent();
    if (tokens_.skip("pass")) return tokens_.expect("\n");
    if (tokens_.skip("with")) return add_with(statements, indent, depth);
    Statement statement{.first_slot = slot_count_};
    if (tokens_.skip("if")) {
      statement.kind = Statement::branch;
      statement.value = expression(depth);
      statement.body = block(indent, depth);
      if (tokens_.indent() == indent && tokens_.skip("else"))
        statement.otherwise = block(indent, depth);
    } else if (tokens_.skip("while")) {
      statement.kind = Statement::while_loop;
      statement.value = expression(depth);
      statement.body = block(indent, depth);
    } else if (tokens_.skip("for")) {
      statement.kind = Statement::for_loop;
      statement.target = as_target(primary(depth));
      for (const std::string_view word : {"in", "range", "("}) tokens_.expect(word);
      statement.value = expression(depth);
      tokens_.expect(")");
      statement.body = block(indent, depth);
    } else {
      simple_statement(statement, depth);
    }
    statement.end_slot = slot_count_;
    statements.push_back(std::move(statement));
  }

  void simple_statement(Statement& statement, int depth) {
    if (tokens_.skip("return")) statement.kind = Statement::give;
    statement.value = expressions(depth);
    if (statement.kind != Statement::give) {
      if (tokens_.skip(":")) expression(depth);
      if (tokens_.skip("=")) {
        statement.kind = Statement::assign;
        statement.target = as_target(std::exchange(statement.value, expressions(depth)));
      }
    }
    tokens_.expect("\n");
  }

  // It becomes the calls of `__enter__` and `__exit__` around its body.
  void add_with(Block& statements, size_t indent, int depth) {
    const Expression manager = primary(depth);
    const auto call_of = [&](const char* method) {
      return Statement{
          .value = {Expression::call, "", {{Expression::attribute, method, {manager}}}}};
    };
    statements.push_back(call_of("__enter__"));
    if (tokens_.skip("as")) {
      statements.back().kind = Statement::assign;
      statements.back().target = as_target(primary(depth));
    }
    for (Statement& statement : block(indent, depth)) statements.push_back(std::move(statement));
    statements.push_back(call_of("__exit__"));
    statements.back().value.operands.resize(4, {.constant = Item(Item::none)});
  }

  Expression as_target(Expression target) {
    if (target.kind == Expression::list) {
      for (Expression& part : target.operands) part = as_target(std::move(part));
    } else if (target.kind == Expression::global) {
      const auto [entry, is_new] = slots_.try_emplace(target.text, slot_count_);
      if (is_new) ++slot_count_;
      target.kind = Expression::variable;
      target.slot = entry->second;
    } else if (target.kind != Expression::variable && target.kind != Expression::attribute) {
      tokens_.expected("a variable or an attribute before it");
    }
    return target;
  }

  // With a comma they are a tuple.
  Expression expressions(int depth) {
    Expression first = expression(depth);
    if (!tokens_.is(",")) return first;
    Expression tuple{Expression::list};
    tuple.operands.push_back(std::move(first));
    while (tokens_.skip(",") && !tokens_.is("=") && !tokens_.is(")") && !tokens_.is("\n")) {
      tuple.operands.push_back(expression(depth));
    }
    return tuple;
  }

  void add_operands(Expression& to, std::string_view closing, int depth) {
    while (!tokens_.skip(closing)) {
      std::string keyword;
      if (tokens_.is_keyword()) {
        keyword = tokens_.take_word();
        tokens_.expect("=");
      }
      to.operands.push_back(expression(depth));
      to.operands.back().keyword = std::move(keyword);
      if (to.kind == Expression::dict) {
        tokens_.expect(":");
        to.operands.push_back(expression(depth));
      }
      if (!tokens_.is(closing)) tokens_.expect(",");
    }
  }

  Expression expression(int depth) {
    Expression result = primary(depth);
    const auto wrap = [&](Expression::Kind kind, std::string text = "") {
      check_depth(++depth);
      Expression outer{kind, std::move(text)};
      outer.operands.push_back(std::move(result));
      result = std::move(outer);
    };
    while (true) {
      if (tokens_.skip(".")) {
        if (result.kind == Expression::global) {
          result.text += '.' + tokens_.take_word();
        } else {
          wrap(Expression::attribute, tokens_.take_word());
        }
      } else if (tokens_.skip("(")) {
        wrap(Expression::call);
        add_operands(result, ")", depth);
      } else if (tokens_.skip("[")) {
        wrap(Expression::subscript);
        add_operands(result, "]", depth);
      } else {
        return result;
      }
    }
  }

  Expression primary(int depth) {
    check_depth(++depth);
    if (tokens_.kind() == Tokens::literal) return {.constant = tokens_.take_literal()};
    if (tokens_.skip("(")) {
      Expression inner = tokens_.is(")") ? Expression{Expression::list} : expressions(depth);
      tokens_.expect(")");
      return inner;
    }
    if (const bool is_list = tokens_.skip("["); is_list || tokens_.skip("{")) {
      Expression result{is_list ? Expression::list : Expression::dict};
      add_operands(result, is_list ? "]" : "}", depth);
      return result;
    }
    const std::string word = tokens_.take_word();
    if (const auto found = slots_.find(word); found != slots_.end()) {
      return {.kind = Expression::variable, .text = word, .slot = found->second};
    }
    if (word == "True" || word == "False") return {.constant = Item::of_flag(word == "True")};
    if (word == "None") return {.text = word, .constant = Item(Item::none)};
    if (word == "inf" || word == "nan")
      return {.constant = Item::of_real(word == "inf" ? INFINITY : NAN)};
    return {Expression::global, word};
  }

  Tokens tokens_;
  std::unordered_map<std::string, size_t> slots_;
  size_t slot_count_ = 0;
};

}  // namespace

Routine parse_routine(std::string_view source, Heap& heap) {
  return Parser(source, heap).routine();
}

Declaration parse_declaration(std::string_view line, Heap& heap) {
  return Parser(line, heap).declaration();
}

}  // namespace forerun::import::torch
