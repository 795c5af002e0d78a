// An operator on the plain C interface, which goes wrong on request.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "forerun/extension.h"

#ifndef VERSION
#define VERSION FORERUN_EXTENSION_VERSION
#endif
#ifndef ENTRY_POINT
#define ENTRY_POINT forerun_extension
#endif

static int create(ForerunLayer* layer, void** state, char* message) {
  (void)message;
  *state = layer;
  return 0;
}

// The environment variable FAULT chooses what goes wrong in a run.
static int has_fault(const char* fault) {
  const char* chosen = getenv("FAULT");
  return chosen != NULL && strcmp(chosen, fault) == 0;
}

static int infer(void* state, const ForerunCall* call, char* message) {
  (void)state;
  (void)message;
  ForerunTensor* y = &call->outputs[0];
  *y = call->inputs[0];
  if (has_fault("longer")) ++y->shape[1];
  if (has_fault("negative")) y->shape[0] = -5;
  if (has_fault("rank")) y->rank = 99;
  return 0;
}

// x plus three numbers, which are the layer's weights or its second input.
static int compute(void* state, const ForerunCall* call, char* message) {
  if (has_fault("error")) {
    snprintf(message, FORERUN_MESSAGE_SIZE, "the moon is down");
    return 1;
  }
  const ForerunLayer* layer = state;
  const float* shift = layer->weight_count > 0 ? layer->weights[0].data : call->inputs[1].data;
  const float* x = call->inputs[0].data;
  float* y = call->outputs[0].data;
  for (int64_t at = 0; at < call->inputs[0].shape[0] * 3; ++at) y[at] = x[at] + shift[at % 3];
  return 0;
}

const ForerunExtension* ENTRY_POINT(void) {
  static const ForerunOperator operators[] = {{"Offset", create, infer, compute, NULL}};
  static const ForerunExtension extension = {VERSION, operators, 1};
  return &extension;
}
