// The whole public API of Forerun.
#pragma once

#include "forerun/dtype.h"
#include "forerun/error.h"
#include "forerun/model.h"
#include "forerun/npy.h"
#include "forerun/shape.h"
#include "forerun/tensor.h"
