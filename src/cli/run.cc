#include <algorithm>
#include <set>

#include "cli/batches.h"
#include "cli/commands.h"
#include "cli/outputs/saving.h"
#include "cli/outputs/summary.h"
#include "cli/terminal.h"
#include "core/fail.h"

namespace forerun::cli {
namespace {

enum class State { reset, carry };

struct RunArguments : Arguments {
  std::string save;
  std::optional<SavedPixels> saved_pixels;
  int64_t batch = 0;
  std::optional<State> state;
  size_t top = 0;
  std::string labels;
  double timeout = 0;
};

// Arrays go in whole, if each input has one.
bool needs_batches(const Model& model, const std::vector<InputFile>& files, int64_t batch) {
  std::set<size_t> fed;
  for (const InputFile& file : files) fed.insert(input_index(model.inputs(), file.name));
  const auto has_items = [](const InputFile& file) {
    return file.is_one_row() || (file.kind == InputFile::Kind::records && file.array.rank() > 0);
  };
  return batch > 0 || fed.size() < files.size() ||
         (!files.empty() && std::ranges::all_of(files, has_items));
}

Batch run_whole(const Model& model, const std::vector<InputFile>& files,
                const RunArguments& arguments) {
  Batch batch;
  std::vector<NamedTensor> inputs;
  for (const InputFile& file : files) {
    const TensorInfo& input = model.inputs()[input_index(model.inputs(), file.name)];
    const Tensor tensor = file.read(input, arguments.picture);
    inputs.push_back({input.name, tensor});
    if (!batch.origins.empty()) continue;
    if (file.is_one_row() || tensor.rank() == 0) {
      batch.origins.add({file.path}, 1);
    } else {
      batch.origins.add({file.path, 0}, tensor.shape()[0]);
    }
  }
  const Outputs outputs = model.run(inputs, within_seconds(arguments.timeout));
  batch.outputs.assign(outputs.begin(), outputs.end());
  return batch;
}

std::vector<std::unique_ptr<Sink>> make_sinks(const RunArguments& arguments, const Saving& saving,
                                              bool names_rows) {
  std::vector<std::unique_ptr<Sink>> sinks;
  if (!saving.path.empty()) sinks.push_back(save(saving));
  if (arguments.json) {
    sinks.push_back(print_as_json(saving.classes));
  } else if (arguments.top > 0) {
    sinks.push_back(print_highest(saving.classes, names_rows));
  }
  if (sinks.empty()) sinks.push_back(print_summary());
  return sinks;
}

Status run_model(const RunArguments& arguments) {
  std::vector<InputFile> files = find_input_files(arguments);
  const Model model = Model::load(arguments.model, load_options(arguments, files));
  Sources sources(arguments, model.files(), files);
  sources.add(arguments.labels);
  drop_ignored(files, model);
  files = read_text_files(files, model.inputs(), arguments.text);
  const Classes classes(model.outputs(), arguments.top, arguments.labels, arguments.text.encoding);

  std::optional<Batches> batches;
  std::optional<ProgressBar> progress;
  std::set<std::string> faults;
  if (needs_batches(model, files, arguments.batch)) {
    batches.emplace(model, files, arguments.picture, arguments.batch, [&](const Error& error) {
      progress->hide();
      if (faults.insert(error.what()).second) print_fault(error.what());
    });
    progress.emplace(batches->total_rows());
    if (model.state_is_doubtful() && batches->needs_several_runs() && !arguments.state) {
      throw UsageError(
          "the model has state, and its file does not say whether that should pass from one run to "
          "the next: give --state reset for unrelated inputs, or --state carry for one stream");
    }
  }
  const Saving saving{.path = arguments.save,
                      .model = model,
                      .classes = classes,
                      .sources = sources,
                      .picture = arguments.picture,
                      .pixels = arguments.saved_pixels,
                      .several_files = batches && batches->has_several_files(),
                      .several_rows = batches && batches->total_rows() > 1};
  const auto sinks = make_sinks(arguments, saving, batches.has_value());

  std::optional<Batch> batch =
      batches ? batches->run_next(arguments.timeout) : run_whole(model, files, arguments);
  if (!batch) misuse("none of the inputs could be used");
  for (; batch; batch = batches ? batches->run_next(arguments.timeout) : std::nullopt) {
    if (progress && (arguments.top > 0 || arguments.json)) progress->hide();
    for (const auto& sink : sinks) sink->add(*batch);
    if (progress) progress->show(batches->rows_done());
    if (arguments.state == State::reset) model.reset_state();
  }
  progress.reset();
  for (const auto& sink : sinks) sink->finish();
  if (!faults.empty()) misuse("{} of the inputs could not be used; the rest were", faults.size());
  return Status::done;
}

}  // namespace

Action run_command(Options& options) {
  const auto arguments = std::make_shared<RunArguments>();
  options.describe(
      "Run a model on arrays, pictures, sounds, tables or text",
      {"digits.h5 --input seven.npy", "digits.h5 --input images.npy --batch 16 --save scores.csv",
       "digits.h5 --input seven.png --pixels 0:1 --top 3 --labels labels.txt",
       "digits.h5 --input image=seven.npy --output features --json"});
  declare_model(options, *arguments);
  declare_inputs(options, *arguments);
  options.text("--save", "OUT.npz|.npy|.csv|.json|.png", arguments->save, "Write the outputs");
  options.choice<SavedPixels>("--save-pixels", arguments->saved_pixels,
                              {{"0:255", SavedPixels::bytes},
                               {"0:1", SavedPixels::unit},
                               {"-1:1", SavedPixels::signed_unit},
                               {"classes", SavedPixels::classes}},
                              "What the values of a saved picture stand for");
  declare_json(options, *arguments);
  options.number("--batch", arguments->batch, 1, 1e9, "Run this many rows or pictures at a time");
  options.choice<State>("--state", arguments->state,
                        {{"reset", State::reset}, {"carry", State::carry}},
                        "What a stateful model does between batches");
  options.number("--top", arguments->top, 1, 1e9, "Give the highest scores of each row");
  options.text("--labels", "FILE", arguments->labels, "The classes' names, one on each line");
  options.number("--timeout", arguments->timeout, 0.001, 1e9, "The most seconds for each run");
  declare_reading(options, *arguments);
  declare_loading(options, arguments->load);
  return [arguments] { return run_model(*arguments); };
}

}  // namespace forerun::cli
