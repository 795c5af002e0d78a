// The one place that knows how the generations of Keras differ. What comes out of it is in the
// terms of Keras 3, so that the layers need know no version.
//
// Where an older version computes something else under the same name, the config says so:
//   activations       "hard_sigmoid_v2" is 0.2 x + 0.5.
//   padding           "theano_same" is Theano's way of keeping the size.
//   flipped           Theano's kernels are those of a true convolution.
//   legacy_sampling   Bilinear upsampling is not centred on the pixels.
//   stores_deviation  Batch normalisation keeps the deviation and not the variance.
//   obeys_training    Batch normalisation uses the batch's statistics if called with `training`.
//   epsilon_outside   Batch normalisation adds epsilon to the deviation, and not to the variance.
//   adds_mask         A softmax takes a mask of fractions as it is, and does not compare it with
//   0.5. emits_state       On masked steps at the start a recurrent layer gives its state, and not
//   zeros. reverse_state_order  Stacked cells list their states from the last cell to the first.
//   copies_outputs    A tensor that a Lambda hands on as it is loses its mask.
//   wide_bins         Discretization gives int64.
//   masks_intersect   A merge keeps the steps that all inputs keep, and computes on all steps.
//   ignores_masks     The layer does not read the masks of its inputs.
//   erases_masks      The layer takes the masks off its inputs, for their later readers too.
//   drops_mask        The output has no mask.
//   zeroes_masked     A softmax is 0 where it is masked, even if all its axis is.
//   keeps_inner_mask  TimeDistributed hands on the mask that its layer makes.
//   repeats_masked    Bidirectional repeats the last output on masked steps, and gives no zeros.
//   states_hide_mask  A recurrent layer that is given states reads only a mask that is named too.
//   state_overrides   A stateful layer's state, unless it is zero, comes before `initial_state`.
//   least_length      What a vector that is shorter than this is divided by, to normalise it.
//   quantization      The mode of `model.quantize`.
//   keeps_integers    A resized picture of integers is rounded back to its type.
#pragma once

#include <string>
#include <string_view>

#include "graph/builder.h"
#include "import/keras/architecture.h"

namespace forerun::import::keras {

// What a file says, or gives away, about the Keras that wrote it.
struct Provenance {
  std::string version;  // "2.2.4-tf"
  std::string backend;
  std::string weight_name;  // That of any one weight.
};

struct Generation {
  int major_version = 3;
  int minor_version = 0;
  int patch_version = 0;
  bool multi_backend = false;  // Keras up to 2.3, as opposed to the tf.keras of those years.
  bool theano = false;
  bool channels_first = false;  // What a layer or a function that does not say works on.
  int tensorflow_version = 2;   // 0 where it may be either.

  // `weights` is the same as `architecture` where one file holds both.
  static Generation of(const Config& root, const Provenance& architecture,
                       const Provenance& weights);

  bool since(int major, int minor = 0, int patch = 0) const;
  // Keras 3.0 to 3.15 override a call's `training` in `predict`.
  bool heeds_training() const { return !since(3) || since(3, 16); }
};

// Today's name for the class of a layer.
std::string_view modern_name(const SavedLayer& layer, const Generation& generation);
// Rewrites the config of a layer. That of a custom layer changes only in how it declares an input.
void modernize_config(SavedLayer& layer, const Generation& generation);
// Sets the flags that are listed above, and the layer's float type.
void mark_behaviour(SavedLayer& layer, const Generation& generation);

// How many arrays the file holds for each of a layer's weights: Keras 1 has one for each gate.
int arrays_per_weight(const SavedLayer& layer);
// A layer's weights in today's number, order and layout.
Values modernize_weights(const SavedLayer& layer, Values weights);

}  // namespace forerun::import::keras
