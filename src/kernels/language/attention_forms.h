// The two forms of attention. Each runs in scratch memory of the size that its `room` gives.
#pragma once

#include "kernels/language/attention.h"

namespace forerun::kernels {

// For prompts and encoders: each lane of a vector is a query.
int64_t many_queries_room(const Attention& op, Workers workers);
void attend_many_queries(const Attention& op, float* scratch, Workers workers);

// For one step of a decoder, where reading the keys and values takes the time.
int64_t few_queries_room(const Attention& op, Workers workers);
void attend_few_queries(const Attention& op, float* scratch, Workers workers);

}  // namespace forerun::kernels
