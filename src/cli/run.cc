#include <algorithm>
#include <set>

#include "cli/batches.h"
#include "cli/commands.h"
#include "cli/input_files.h"
#include "cli/summary.h"
#include "cli/terminal.h"
#include "forerun/npy.h"

namespace forerun::cli {
namespace {

bool needs_batches(const Model& model, const std::vector<InputFile>& files,
                   const Arguments& arguments) {
  std::set<size_t> fed;
  for (const InputFile& file : files) fed.insert(input_index(model.inputs(), file.name));
  return arguments.batch > 0 || fed.size() < files.size() ||
         (files.size() == 1 && files[0].is_picture);
}

Batch run_whole(const Model& model, const std::vector<InputFile>& files,
                const PictureOptions& options) {
  std::vector<NamedTensor> inputs;
  for (const InputFile& file : files) {
    const TensorInfo& input = model.inputs()[input_index(model.inputs(), file.name)];
    inputs.push_back({input.name, file.read(input, options)});
  }
  const Outputs outputs = model.run(inputs);
  return {{outputs.begin(), outputs.end()}};
}

}  // namespace

Status run_command(const Arguments& arguments) {
  const std::vector<InputFile> files = find_input_files(arguments);
  const Model model = Model::load(arguments.model, load_options(arguments, files));
  const bool saves = !arguments.save.empty();
  std::optional<TopScores> top;
  if (arguments.top > 0) top.emplace(arguments.top, arguments.labels, model.outputs().at(0));
  Summary summary;
  const auto show = [&](const Batch& batch) {
    if (top) top->print(batch);
    if (!top && !saves) summary.add(batch.outputs);
  };

  if (needs_batches(model, files, arguments)) {
    std::optional<NpzWriter> writer;
    if (saves) writer.emplace(arguments.save);
    Batches batches(model, files, arguments);
    ProgressBar progress(batches.total_rows());
    while (batches.rows_done() < batches.total_rows()) {
      progress.show(batches.rows_done());
      const Batch batch = batches.run_next();
      if (top) progress.hide();
      show(batch);
      if (writer) writer->append(batch.outputs);
    }
    if (writer) writer->finish();
  } else {
    const Batch batch = run_whole(model, files, arguments.picture);
    show(batch);
    if (saves) save_npz(arguments.save, batch.outputs);
  }
  summary.print();
  return Status::done;
}

}  // namespace forerun::cli
