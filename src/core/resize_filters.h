// The filters that pictures are resized with. Each gives the weight of a pixel whose centre is
// `distance` pixels away, which is not negative.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

namespace forerun {

inline double box_filter(double distance) { return distance < 0.5 ? 1 : distance == 0.5 ? 0.5 : 0; }

inline double triangle_filter(double distance) { return std::max(0.0, 1 - distance); }

// Keys' cubic, whose slope at a distance of 1 is `a`.
inline double keys_filter(double distance, double a) {
  if (distance < 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * a : 0;
}

// Mitchell and Netravali's cubic, with both parameters at a third.
inline double mitchell_filter(double distance) {
  if (distance < 1) return (7.0 / 6 * distance - 2) * distance * distance + 8.0 / 9;
  return distance < 2 ? ((2 - 7.0 / 18 * distance) * distance - 10.0 / 3) * distance + 16.0 / 9 : 0;
}

// With a deviation of half a pixel, cut off at three deviations.
inline double gaussian_filter(double distance) {
  return distance < 1.5 ? std::exp(-2 * distance * distance) : 0;
}

inline double lanczos_filter(double distance, double radius) {
  if (distance > radius) return 0;
  if (distance <= 1e-3) return 1;
  const double angle = std::numbers::pi * distance;
  return radius * std::sin(angle) * std::sin(angle / radius) / (angle * angle);
}

}  // namespace forerun
