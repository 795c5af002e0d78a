// The whole public API of Forerun.
#pragma once

#include "forerun/benchmark.h"
#include "forerun/custom_operator.h"
#include "forerun/dtype.h"
#include "forerun/error.h"
#include "forerun/model.h"
#include "forerun/npy.h"
#include "forerun/picture.h"
#include "forerun/sample.h"
#include "forerun/shape.h"
#include "forerun/suggestion.h"
#include "forerun/tensor.h"
