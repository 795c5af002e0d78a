// The formats that --save writes. Each file appears whole, when its sink finishes.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cli/outputs/batch.h"
#include "cli/outputs/classes.h"
#include "cli/sources.h"

namespace forerun::cli {

// What the values of a saved picture stand for.
enum class SavedPixels { bytes, unit, signed_unit, classes };

// What a format may need to know. It must outlive the sink.
struct Saving {
  std::string path;
  const Model& model;
  const Classes& classes;
  const Sources& sources;
  const PictureOptions& picture;
  std::optional<SavedPixels> pixels;
  bool several_files;
  bool several_rows;
};

std::unique_ptr<Sink> save_as_npz(const Saving& saving);
std::unique_ptr<Sink> save_as_npy(const Saving& saving);
std::unique_ptr<Sink> save_as_csv(const Saving& saving);
std::unique_ptr<Sink> save_as_json(const Saving& saving);
std::unique_ptr<Sink> save_as_png(const Saving& saving);

std::unique_ptr<Sink> print_as_json(const Classes& classes);

// Chooses by the extension of the path.
std::unique_ptr<Sink> save(const Saving& saving);

}  // namespace forerun::cli
