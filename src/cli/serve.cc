#include <algorithm>
#include <cmath>
#include <filesystem>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "core/fail.h"
#include "serve/http.h"
#include "serve/routes.h"

namespace forerun::cli {
namespace {

struct ServeArguments {
  Words models;
  LoadOptions load;
  serve::HttpOptions http;
  serve::QueueOptions queue;
  double timeout = 60;
};

std::string stem_of(const std::string& model) {
  const std::filesystem::path path = std::filesystem::absolute(model).lexically_normal();
  return (path.has_filename() ? path : path.parent_path()).stem();
}

Status serve_models(ServeArguments& arguments) {
  arguments.http.timeout = arguments.queue.timeout =
      std::chrono::milliseconds(std::llround(arguments.timeout * 1000));
  // The models end first, as their threads may still hold on to the server's.
  std::optional<serve::HttpServer> server;
  std::list<serve::ServedModel> models;
  for (const std::string& word : arguments.models) {
    const NamedFile file = parse_file(word);
    const std::string name = file.name.empty() ? stem_of(file.path) : file.name;
    if (std::ranges::count(models, name, &serve::ServedModel::name) > 0) {
      throw UsageError(fmt::format("two models are called \"{}\"; give one as NAME=MODEL", name));
    }
    const serve::ServedModel& served =
        models.emplace_back(name, ModelFile{file.path, arguments.load}, arguments.queue);
    print_note(fmt::format("{}: {}, {}", name, served.model().format(),
                           served.batches()             ? "in batches"
                           : served.model().has_state() ? "with a state for each sequence"
                                                        : "one request at a time"));
  }
  server.emplace(arguments.http, [&](serve::Request request, serve::Respond respond) {
    serve::route(models, std::move(request), std::move(respond));
  });
  print_note("listening on http://" + server->address());
  server->run();
  return Status::done;
}

}  // namespace

Action serve_command(Options& options) {
  const auto arguments = std::make_shared<ServeArguments>();
  options.describe("Serve models over HTTP, in the Open Inference Protocol",
                   {"digits.h5", "digits.h5 lite=digits.tflite --host 0.0.0.0 --port 8080"});
  options.arguments("MODEL", arguments->models,
                    "[NAME=]FILE; the name is by default the file's stem");
  options.text("--host", "H", arguments->http.host, "Where to listen; by default 127.0.0.1");
  options.number("--port", arguments->http.port, 0, 65535,
                 "By default 8000; 0 is any that is free");
  options.number("--batch", arguments->queue.most_rows, 1, 1e6,
                 "The most rows in a batch of waiting requests; by default 32");
  options.number("--workers", arguments->queue.workers, 1, 1024,
                 "The runs of each model at a time; by default 2");
  options.size("--max-request", arguments->http.most_body_bytes,
               "The largest request; by default 128M");
  options.number("--max-queue", arguments->queue.most_waiting, 1, 1e6,
                 "The most requests that wait for a model; by default 1024");
  options.number("--timeout", arguments->timeout, 0.001, 86400,
                 "The seconds for a request to arrive, and to wait and run; by default 60");
  declare_loading(options, arguments->load);
  return [arguments] { return serve_models(*arguments); };
}

}  // namespace forerun::cli
