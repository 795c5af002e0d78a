// Soft non-maximum suppression, which lowers the scores of overlapping boxes.
#pragma once

#include "graph/builder.h"

namespace forerun::import {

// Each chosen box multiplies the others' scores by exp(-overlap^2 / (2 sigma)), and a box is out
// once its score is down to `floor`, or an overlap reaches `limit` where that is given. Gives the
// int64 indices of the chosen and their scores at that time.
Values suppress_softly(Value boxes, Value scores, Value most, Value floor, Value sigma,
                       Value limit = {});

}  // namespace forerun::import
