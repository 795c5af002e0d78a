#include "cli/drawing.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <memory>

#include "cli/arguments.h"
#include "platform/output_file.h"

namespace forerun::cli {
namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

bool write_all(const File& file, const std::string& bytes) {
  return file && std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
         std::fflush(file.get()) == 0;
}

std::string run_graphviz(const std::string& dot, const std::string& format) {
  const File source(std::tmpfile(), std::fclose), picture(std::tmpfile(), std::fclose);
  if (!picture || !write_all(source, dot) || std::fseek(source.get(), 0, SEEK_SET) != 0) {
    refuse("cannot write a temporary file for Graphviz");
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(source.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(picture.get()), STDOUT_FILENO);
  std::string program = "dot", option = "-T" + format;
  const std::array<char*, 3> words = {program.data(), option.data(), nullptr};
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    refuse("--draw needs Graphviz's `dot` (apt install graphviz), unless the file ends in .dot");
  }
  if (int status = 0; waitpid(child, &status, 0) < 0 || status != 0) {
    refuse("Graphviz could not draw the graph");
  }

  std::string bytes(lseek(fileno(picture.get()), 0, SEEK_END), '\0');
  if (pread(fileno(picture.get()), bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
    refuse("cannot read what Graphviz drew");
  }
  return bytes;
}

}  // namespace

void draw(const std::string& dot, const std::string& path) {
  const std::string format = path.ends_with(".png")   ? "png"
                             : path.ends_with(".pdf") ? "pdf"
                                                      : "svg";
  const std::string bytes = path.ends_with(".dot") ? dot : run_graphviz(dot, format);
  io::OutputFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace forerun::cli
