// How a command declares its options. The parser's library stays behind this, in one source.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace CLI {
class App;
}

namespace forerun::cli {

// The exit statuses.
enum class Status { done = 0, different = 1, wrong_usage = 2, unusable = 3 };

// The command line itself is wrong, whatever the files hold.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using Words = std::vector<std::string>;

// A number from `least` to `most`, which `option` was given as `word`.
double parse_number(const std::string& option, const std::string& word, double least, double most,
                    bool whole = false);

// The targets are written when the line is parsed. `value` is how the help shows an option's value.
class Options {
 public:
  using Reader = std::function<void(const std::string&)>;

  explicit Options(CLI::App& command) : command_(command) {}

  // An example is what follows the command's name.
  void describe(const std::string& help, const Words& examples = {});
  // The heading in the help of the options that follow.
  void group(const std::string& heading);

  void argument(const std::string& name, std::string& target, const std::string& help,
                bool required = true);
  void arguments(const std::string& name, Words& target, const std::string& help);

  void flag(const std::string& name, bool& target, const std::string& help);
  void once(const std::string& name, const std::string& value, const std::string& help,
            const Reader& read);
  // An option that may be given again. With "..." at the end of `value`, it takes several words.
  void repeated(const std::string& name, const std::string& value, const std::string& help,
                const Reader& read);

  void text(const std::string& name, const std::string& value, std::string& target,
            const std::string& help);
  void texts(const std::string& name, const std::string& value, Words& target,
             const std::string& help);
  // A count of bytes: 512M, 2G.
  void size(const std::string& name, size_t& target, const std::string& help);

  template <class Target>
  void number(const std::string& name, Target& target, double least, double most,
              const std::string& help) {
    constexpr bool whole = std::is_integral_v<Target>;
    once(name, whole ? "N" : "X", help, [=, &target](const std::string& word) {
      target = static_cast<Target>(parse_number(name, word, least, most, whole));
    });
  }

  // An option whose value is one of a few words.
  template <class Value, class Target>
  void choice(const std::string& name, Target& target, const std::map<std::string, Value>& choices,
              const std::string& help) {
    Words words;
    for (const auto& entry : choices) words.push_back(entry.first);
    one_of(name, words, help, [=, &target](const std::string& word) { target = choices.at(word); });
  }

 private:
  void one_of(const std::string& name, const Words& words, const std::string& help,
              const Reader& read);

  CLI::App& command_;
};

// It prints its results, and throws what keeps it from them.
using Action = std::function<Status()>;

struct Command {
  const char* name;
  // Declares the options, and gives what to do once they are read.
  Action (*declare)(Options& options);
};

// Gives the action of the command that the line names, or none where it has answered by itself,
// with help or the version. Throws `UsageError`.
Action parse_command_line(std::span<const Command> commands, int count, const char* const* words);

}  // namespace forerun::cli
