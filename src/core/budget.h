// Bounds on the work of one load, however it is spread over the model.
#pragma once

#include <cstddef>
#include <cstdint>

namespace forerun {

// Its functions throw a limit error when it is used up.
class Budget {
 public:
  // Computing constants costs one unit for each element and each floating-point operation. A large
  // file earns more of them.
  void spend_on_constants(double units);
  void earn_for_file(size_t bytes) { file_bytes_ += bytes; }
  double constant_units_left() const;

  // One pass over a loop's body to find its types. Nested loops multiply them.
  void spend_loop_body();

 private:
  size_t file_bytes_ = 0;
  double constant_units_ = 0;
  int64_t loop_bodies_ = 0;
};

}  // namespace forerun
