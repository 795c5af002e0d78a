// Small things that only the operating system can tell.
#pragma once

#include <cstdint>

namespace forerun {

// A time that only goes forward, in steps of a few milliseconds. It is read in a few nanoseconds.
int64_t coarse_milliseconds();

// Random bits that no other process has, not even the child of a fork.
uint64_t fresh_entropy();

// The most memory that the process has held at once, in MiB.
double peak_memory_mb();
// What it holds now.
int64_t resident_bytes();

// Whether an ARM processor has the instructions for dot products of bytes.
bool has_arm_dot_products();

// Throws a device error on a CPU that lacks instructions which every kernel uses.
void require_minimum_cpu();

}  // namespace forerun
