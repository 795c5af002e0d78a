#include "core/budget.h"

#include "core/fail.h"

namespace forerun {

double Budget::constant_units_left() const {
  constexpr double free_units = 0x1p32, units_per_byte = 64;
  return free_units + units_per_byte * static_cast<double>(file_bytes_) - constant_units_;
}

void Budget::spend_on_constants(double units) {
  if (const double left = constant_units_left(); units > left) {
    fail(Error::Kind::limit, "computing the model's constants takes more than {:.0f} operations",
         left + constant_units_);
  }
  constant_units_ += units;
}

void Budget::spend_loop_body() {
  constexpr int64_t most = 20'000;
  if (++loop_bodies_ > most) {
    fail(Error::Kind::limit, "the loops' types have not settled after {} passes over their bodies",
         most);
  }
}

}  // namespace forerun
