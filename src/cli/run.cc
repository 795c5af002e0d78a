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

struct RunArguments : Arguments {
  std::string save;
  int64_t batch = 0;
  int top = 0;
  std::string labels;
};

bool needs_batches(const Model& model, const std::vector<InputFile>& files,
                   const RunArguments& arguments) {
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

Status run_model(const RunArguments& arguments) {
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
    Batches batches(model, files, arguments, arguments.batch);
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

}  // namespace

Action run_command(Options& options) {
  const auto arguments = std::make_shared<RunArguments>();
  options.describe(
      "Run a model on arrays or pictures",
      {"digits.h5 --input seven.npy", "digits.h5 --input images.npy --batch 16 --save scores.npz",
       "digits.h5 --input seven.png --pixels 0:1 --top 3 --labels labels.txt",
       "digits.h5 --input image=seven.npy --output features"});
  declare_model(options, *arguments);
  declare_inputs(options, *arguments);
  options.text("--save", "OUT.npz", arguments->save, "Write the outputs, under their names");
  options.number("--batch", arguments->batch, 1, 1e9, "Run this many rows or pictures at a time");
  options.number("--top", arguments->top, 1, 1e9,
                 "Print the highest scores in each row of the first output");
  options.text("--labels", "FILE", arguments->labels, "The classes' names, one on each line");
  declare_reading(options, *arguments);
  declare_loading(options, arguments->load);
  return [arguments] { return run_model(*arguments); };
}

}  // namespace forerun::cli
