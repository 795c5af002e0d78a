// docs/operators.md is made from the importers' own tables.
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <set>
#include <utility>

#include "core/fail.h"
#include "runtime/importers.h"

namespace forerun {
namespace {

constexpr size_t line_length = 100;
constexpr const char* page_path = "docs/operators.md";

constexpr const char* heading = R"(# Operators

The layers and operators that each importer knows. A model that needs another is refused, with all
that it lacks in one message. The pages under [formats/](formats) give the limits of those that are
supported in part.

This page is made from the importers' tables: `FORERUN_UPDATE_DOCS=1 build/release/bin/tests_docs`.
)";

std::string section(const import::Importer& importer) {
  const std::vector<std::string> listed = importer.operators();
  const std::set<std::string> names(listed.begin(), listed.end());
  std::string text = fmt::format("\n## {} ({})\n\n", importer.name, names.size());
  std::string line;
  for (const std::string& name : names) {
    const std::string word = fmt::format("`{}`", name);
    if (line.size() + 1 + word.size() > line_length) text += std::exchange(line, "") + "\n";
    line += line.empty() ? word : " " + word;
  }
  return text + line + "\n";
}

TEST(Docs, ListTheOperatorsOfEveryImporter) {
  std::string page = heading;
  for (const import::Importer* importer : importers()) page += section(*importer);
  if (std::getenv("FORERUN_UPDATE_DOCS") != nullptr) std::ofstream(page_path) << page;
  std::ifstream file(page_path);
  EXPECT_EQ(std::string(std::istreambuf_iterator<char>(file), {}), page)
      << "Run this test with FORERUN_UPDATE_DOCS=1 to rewrite the page.";
}

}  // namespace
}  // namespace forerun
