#include "cli/sources.h"

#include <sys/stat.h>

namespace forerun::cli {

Sources::Sources(const Arguments& arguments, const Words& model_files,
                 const std::vector<InputFile>& inputs) {
  add(arguments.model);
  add(arguments.load.weights);
  for (const std::string& path : arguments.load.extensions) add(path);
  for (const std::string& path : model_files) add(path);
  for (const NamedFile& file : arguments.inputs) add(file.path == "-" ? "/dev/stdin" : file.path);
  for (const InputFile& file : inputs) add(file.path);
}

void Sources::add(const std::string& path) {
  if (struct stat status{}; stat(path.c_str(), &status) == 0) {
    identities_.emplace(status.st_dev, status.st_ino);
  }
}

void Sources::check_may_write(const std::string& path) const {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
      identities_.contains({status.st_dev, status.st_ino})) {
    refuse(path + ": cannot write it: it is the model or an input of this command");
  }
}

}  // namespace forerun::cli
