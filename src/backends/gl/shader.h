// Makes a GLSL ES compute shader of a step.
#pragma once

#include <string>

#include "backends/gpu/plan.h"

namespace forerun::gl {

// Its uniforms are the step's, as `u`, and `first_group`, from which a dispatch counts its groups.
std::string shader_source(const gpu::Step& step);

}  // namespace forerun::gl
