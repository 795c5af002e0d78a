// The server's paths.
#pragma once

#include <list>

#include "serve/message.h"
#include "serve/served_model.h"

namespace forerun::serve {

// Answers at once, or leaves the request with the model that it names.
void route(std::list<ServedModel>& models, Request request, Respond respond);

}  // namespace forerun::serve
