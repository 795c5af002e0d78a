// The readers of what users feed to a model, as targets for the fuzzer.
#pragma once

#include <string_view>

namespace forerun::testing {

void read_as_picture(std::string_view sample);
void read_as_sound(std::string_view sample);
void read_as_table(std::string_view sample);
// The JSON of a request to the server, and after a line break its binary tensors.
void read_as_request(std::string_view sample);

}  // namespace forerun::testing
