#include "kernels/reduce/ranking.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "core/sizes.h"
#include "core/visit_dtype.h"
#include "kernels/reduce/ranking_few.h"
#include "kernels/reduce/ranking_scans.h"

namespace forerun::kernels {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

// A key in the upper half and an index in the lower. The better of two values has the lower entry.
__extension__ using Entry = unsigned __int128;

int64_t index_of(Entry entry) { return static_cast<int64_t>(entry); }

template <class T>
Entry make_entry(T value, int64_t index, bool largest) {
  constexpr uint64_t sign = uint64_t{1} << 63;
  uint64_t key = UINT64_MAX;
  if constexpr (std::is_integral_v<T>) {
    key = static_cast<uint64_t>(value) ^ (std::is_signed_v<T> ? sign : 0);
  } else if (!std::isnan(static_cast<double>(value))) {
    const auto bits = std::bit_cast<uint64_t>(static_cast<double>(value) + 0.0);  // Makes -0 a 0.
    key = bits ^ ((bits & sign) != 0 ? UINT64_MAX : sign);
  }
  return Entry{largest ? ~key : key} << 64 | static_cast<uint64_t>(index);
}

// Sorts the `k` lowest of `count` entries into the front, or with `ordered` false only puts them
// there with the highest of them last. No branch depends on a comparison, as it would be
// mispredicted half of the time. Entries are distinct. After too many poor pivots the library takes
// over.
void select_lowest(Entry* entries, int64_t count, int64_t k, bool ordered, int depth = 48) {
  while (count > 8 && k > 0) {
    if (depth-- == 0) return std::partial_sort(entries, entries + k, entries + count);
    Entry &first = entries[0], &middle = entries[count / 2], &last = entries[count - 1];
    if (middle < first) std::swap(first, middle);
    if (last < first) std::swap(first, last);
    if (middle < last) std::swap(middle, last);
    const Entry pivot = last;
    int64_t lower = 0;
    for (int64_t at = 0; at < count - 1; ++at) {
      const Entry entry = entries[at];
      entries[at] = entries[lower];
      entries[lower] = entry;
      lower += static_cast<int64_t>(entry < pivot);
    }
    std::swap(entries[lower], last);
    if (k <= lower) {
      count = lower;
      continue;
    }
    if (ordered) select_lowest(entries, lower, lower, true, depth);
    entries += lower + 1;
    count -= lower + 1;
    k -= lower + 1;
  }
  for (int64_t place = 0; place < k; ++place) {
    Entry lowest = entries[place];
    for (int64_t at = place + 1; at < count; ++at) {
      const auto is_lower = -static_cast<uint64_t>(entries[at] < lowest);
      const Entry change = (entries[at] ^ lowest) & (Entry{is_lower} << 64 | is_lower);
      entries[at] ^= change;
      lowest ^= change;
    }
    entries[place] = lowest;
  }
}

// Entries that a search for the k best holds before it drops all but k.
int64_t capacity(const TopK& top) { return std::min(top.extent, 2 * top.k + 8); }

// Leaves the k best of one line in `entries`. Once k are known, the worst of them bars the rest.
template <class T>
void rank_line(const TopK& top, const T* x, Entry* entries) {
  const int64_t room = capacity(top);
  int64_t count = 0;
  for (; count < room; ++count) {
    entries[count] = make_entry(x[count * top.inner], count, top.largest);
  }
  for (int64_t at = room; at < top.extent; ++at) {
    if (count == room) select_lowest(entries, std::exchange(count, top.k), top.k, false);
    const Entry worst = entries[top.k - 1];
    if constexpr (std::is_same_v<T, float>) {
      if (top.inner == 1) {
        const float bar = x[index_of(worst)];
        at = find_outside(x, at, top.extent, top.largest ? -infinity : bar,
                          top.largest ? bar : infinity);
        if (at == top.extent) break;
      }
    }
    entries[count] = make_entry(x[at * top.inner], at, top.largest);
    count += static_cast<int64_t>(entries[count] < worst);
  }
  select_lowest(entries, count, top.k, true);
}

size_t part_bytes(const Suppression& sizes) {
  return sizes.boxes * sizeof(Entry) +
         divide_up(sizes.most_kept, BoxGroup::size) * sizeof(BoxGroup);
}

// Sorts the entries of the `k` best scores above `bar` into the front, and gives their number.
int64_t rank_scores(const float* scores, int64_t boxes, float bar, int64_t k, Entry* entries) {
  int64_t count = 0;
  for (int64_t at = 0; at < boxes; ++at) {
    if (!(scores[at] > bar)) {
      at = find_outside(scores, at + 1, boxes, -infinity, bar) - 1;
      continue;
    }
    entries[count++] = make_entry(scores[at], at, true);
    if (count == 2 * k + 8) {
      select_lowest(entries, std::exchange(count, k), k, false);
      bar = scores[index_of(entries[k - 1])];
    }
  }
  select_lowest(entries, count, std::min(count, k), true);
  return std::min(count, k);
}

// Writes the numbers of the boxes that one class keeps, 3 apart, and gives how many there are.
int64_t suppress_class(const Suppression& sizes, const float* corners, const float* scores,
                       Suppression::Limits limits, std::byte* scratch, int64_t* chosen) {
  auto* entries = reinterpret_cast<Entry*>(scratch);
  auto* groups = reinterpret_cast<BoxGroup*>(entries + sizes.boxes);
  // Candidates are ranked in growing numbers, as the search often ends long before the last.
  int64_t kept = 0, wanted = 0, ranked = 0;
  for (int64_t next = 0; next < sizes.most_candidates && kept < sizes.most_kept; ++next) {
    if (next == wanted) {
      wanted = std::min(sizes.most_candidates, 8 * next + 2 * sizes.most_kept);
      ranked = rank_scores(scores, sizes.boxes, limits.score, wanted, entries);
    }
    if (next == ranked) break;
    const int64_t box = index_of(entries[next]);
    if (keep_unless_overlapping(corners + 4 * box, limits.overlap, groups, kept)) {
      chosen[3 * kept++] = box;
    }
  }
  return kept;
}

}  // namespace

size_t TopK::scratch_bytes(Workers workers) const {
  return std::min<int64_t>(workers.count(), outer * inner) * capacity(*this) * sizeof(Entry);
}

void TopK::operator()(const void* x, void* values, int64_t* indices, void* scratch,
                      Workers workers) const {
  if (k == 0 || try_top_few(*this, x, values, indices, workers)) return;
  workers.for_ranges(
      outer * inner, 2 * extent + 500 * k, [&](int64_t begin, int64_t end, int part) {
        Entry* entries = static_cast<Entry*>(scratch) + part * capacity(*this);
        for (int64_t line = begin; line < end; ++line) {
          const int64_t block = line / inner * inner, column = line % inner;
          visit_dtype(dtype, [&]<class T>(T) {
            const T* from = static_cast<const T*>(x) + block * extent + column;
            rank_line(*this, from, entries);
            for (int64_t place = 0, at = block * k + column; place < k; ++place, at += inner) {
              indices[at] = index_of(entries[place]);
              static_cast<T*>(values)[at] = from[indices[at] * inner];
            }
          });
        }
      });
}

size_t Suppression::scratch_bytes(Workers workers) const {
  return workers.count() * part_bytes(*this) + images * classes * sizeof(int64_t);
}

int64_t Suppression::operator()(const float* corners, const float* scores, Limits limits,
                                int64_t* rows, void* scratch, Workers workers) const {
  if (most_kept == 0) return 0;
  auto* memory = static_cast<std::byte*>(scratch);
  auto* counts = reinterpret_cast<int64_t*>(memory + workers.count() * part_bytes(*this));
  // Each class fills rows of its own, and the gaps between them are closed afterwards.
  workers.for_ranges(images * classes, 8 * boxes, [&](int64_t begin, int64_t end, int part) {
    for (int64_t line = begin; line < end; ++line) {
      counts[line] =
          suppress_class(*this, corners + line / classes * boxes * 4, scores + line * boxes, limits,
                         memory + part * part_bytes(*this), rows + 3 * line * most_kept + 2);
    }
  });
  int64_t* row = rows;
  for (int64_t line = 0; line < images * classes; ++line) {
    for (int64_t kept = 0; kept < counts[line]; ++kept, row += 3) {
      row[0] = line / classes;
      row[1] = line % classes;
      row[2] = rows[3 * (line * most_kept + kept) + 2];
    }
  }
  return (row - rows) / 3;
}

}  // namespace forerun::kernels
