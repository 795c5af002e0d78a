// Calibrates, tries the recipes, and writes the best.
#include "forerun/quantize.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "export/conversion.h"
#include "quantize/rewriter.h"
#include "quantize/trial.h"

namespace forerun {
namespace quantizer {
namespace {

class Search {
 public:
  Search(const exporter::Conversion& conversion, const QuantizeOptions& options)
      : conversion_(conversion), options_(options), rewriter_(conversion.graph(), options.mode) {
    recipe_.chosen.assign(rewriter_.layer_count(), true);
    report_.tolerance =
        options.tolerance.value_or(options.mode == QuantizeMode::weights4 ? 0.3 : 0.1);
    if (!(report_.tolerance >= 0))
      misuse("the tolerance is {}, expected 0 or more", report_.tolerance);
    if (rewriter_.layer_count() == 0 && !rewriter_.has_layers_in_bodies()) {
      unsupported("it has no float32 convolution, dense layer or embedding to quantise");
    }
  }

  // Leaves the report's sizes open.
  QuantizeReport run(const SampleReader& reader) {
    calibrate(reader);
    if (!samples_.held_back.empty()) {
      if (options_.mode == QuantizeMode::int8) choose_method();
      report_.error = report_.error_of_all = check();
      if (*report_.error > report_.tolerance) keep_worst_in_float();
      report_.quantized_ms = best_->time_ms(samples_.held_back[0]);
    }
    report_.quantized_layers = std::ranges::count(recipe_.chosen, true);
    report_.written = report_.error.value_or(0) <= report_.tolerance;
    return report_;
  }

  Graph result() { return rewriter_.quantized(recipe_); }

 private:
  std::unique_ptr<Trial> trial(Graph graph) const {
    return std::make_unique<Trial>(std::move(graph), conversion_.model(), options_.load);
  }

  // A stateful model takes the samples as one stream, so that its state gets its usual values.
  void calibrate(const SampleReader& reader) {
    const import::ImportedModel& model = conversion_.model();
    const bool observes = options_.mode == QuantizeMode::int8;
    std::unique_ptr<Trial> probing;
    std::vector<Tensor> state = model.initial_state;
    samples_ = read_samples(reader, model, [&](const Sample& sample) {
      if (!observes) return;
      if (!probing) probing = trial(rewriter_.probing_graph());
      const std::vector<Tensor> results = probing->run(sample, state);
      const std::span rest = std::span(results).subspan(model.outputs.size());
      std::ranges::copy(rest.first(state.size()), state.begin());
      rewriter_.observe(rest.subspan(state.size()));
    });
    probing.reset();
    if (samples_.held_back.empty()) {
      if (observes)
        misuse("int8 needs samples of the inputs to calibrate on; weights8 and weights4 need none");
      return;
    }
    report_.calibration_samples = observes ? samples_.calibrated : 0;
    report_.held_back_samples = std::ssize(samples_.held_back);
    const std::unique_ptr<Trial> exact = trial(conversion_.graph());
    held_back_outputs_ = exact->outputs(samples_.held_back);
    tuning_outputs_ = exact->outputs(samples_.tuning);
    report_.float_ms = exact->time_ms(samples_.held_back[0]);
  }

  void choose_method() {
    double least = INFINITY;
    const auto consider = [&](Ranging ranging, bool corrects_biases) {
      const Recipe recipe{ranging, corrects_biases, recipe_.chosen};
      std::unique_ptr<Trial> candidate = trial(rewriter_.quantized(recipe));
      const double error = error_between(candidate->outputs(samples_.tuning), tuning_outputs_);
      if (best_ && !(error < least)) return;
      least = error;
      recipe_ = recipe;
      best_ = std::move(candidate);
    };
    for (const Ranging ranging : {Ranging::least_squares, Ranging::extremes, Ranging::percentile}) {
      consider(ranging, true);
    }
    consider(recipe_.ranging, false);
    constexpr std::string_view names[] = {"extremes", "least squares", "percentiles"};
    report_.calibration = fmt::format("{}{}", names[static_cast<int>(recipe_.ranging)],
                                      recipe_.corrects_biases ? ", with corrected biases" : "");
  }

  double check() {
    if (!best_) best_ = trial(result());
    return error_between(best_->outputs(samples_.held_back), held_back_outputs_);
  }

  // The errors of single layers differ by orders of magnitude, so a few samples rank them.
  std::vector<double> errors_by_layer() {
    const size_t count = samples_.tuning.size();
    const std::span few =
        std::span(samples_.tuning).first(std::min(count, std::max<size_t>(count / 8, 2)));
    const std::unique_ptr<Trial> switching = trial(rewriter_.switching_graph(recipe_));
    std::vector<double> errors(rewriter_.layer_count());
    for (size_t layer = 0; layer < errors.size(); ++layer) {
      const Tensor chosen = scalar_tensor(DType::int64, static_cast<double>(layer));
      errors[layer] = error_between(switching->outputs(few, chosen), tuning_outputs_);
    }
    return errors;
  }

  void keep_worst_in_float() {
    const std::vector<double> errors = errors_by_layer();
    std::vector<size_t> worst(errors.size());
    std::iota(worst.begin(), worst.end(), 0);
    std::ranges::stable_sort(worst, std::greater(), [&](size_t layer) { return errors[layer]; });
    // The errors of layers add as independent noise does, which tells how many must go.
    const auto share_from = [&](size_t first) {
      double sum = 0;
      for (const size_t layer : std::span(worst).subspan(first))
        sum += errors[layer] * errors[layer];
      return std::sqrt(sum);
    };
    const size_t most = worst.size() / 2;
    for (size_t kept = 0; kept<most&& * report_.error> report_.tolerance;) {
      const double allowed = share_from(kept) * report_.tolerance / *report_.error;
      do {
        const size_t layer = worst[kept++];
        recipe_.chosen[layer] = false;
        report_.float_layers.push_back({rewriter_.layer_name(layer), errors[layer]});
      } while (kept < most && share_from(kept) > allowed);
      best_.reset();
      report_.error = check();
    }
    // A lone layer is the cause, and there is no other to quantise.
    if (worst.size() == 1) report_.float_layers.push_back({rewriter_.layer_name(0), errors[0]});
  }

  const exporter::Conversion& conversion_;
  const QuantizeOptions& options_;
  Rewriter rewriter_;
  KeptSamples samples_;
  std::vector<Sample> held_back_outputs_, tuning_outputs_;
  Recipe recipe_;
  std::unique_ptr<Trial> best_;  // Of `recipe_`, once it has been tried.
  QuantizeReport report_;
};

}  // namespace
}  // namespace quantizer

QuantizeReport quantize(const std::filesystem::path& source, const std::filesystem::path& target,
                        const SampleReader& samples, const QuantizeOptions& options) {
  const exporter::Conversion conversion(source, target, options);
  conversion.check();
  QuantizeReport report;
  Graph graph;
  try {
    quantizer::Search search(conversion, options);
    report = search.run(samples);
    if (!report.written) return report;
    graph = search.result();
  } catch (const Error& error) {
    throw error.within(conversion.name());
  }
  static_cast<Converted&>(report) = conversion.write(graph);
  return report;
}

QuantizeReport quantize(const std::filesystem::path& source, const std::filesystem::path& target,
                        std::vector<NamedTensor> samples, const QuantizeOptions& options) {
  const SampleReader once = [&](const std::vector<TensorInfo>& /*inputs*/) {
    return std::exchange(samples, {});
  };
  return quantize(source, target, once, options);
}

}  // namespace forerun
