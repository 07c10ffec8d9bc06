// All that happens between two matrix products, in one pass: the first one's result is gathered,
// biased, activated and dropped out, and scattered to the second one's operand. A thread takes N
// values in a row of `share` samples, GROUP samples at a time so that their loads overlap.

// `GROUP` in transfer.rs.
#define GROUP 4
#define EACH_SAMPLE(k) _Pragma("unroll") for (u32 k = 0; k < GROUP; k++) if (lot.first + k < lot.end)
#define EACH_VALUE(n) _Pragma("unroll") for (u32 n = 0; n < N; n++)

// `View` in layout.rs.
struct View {
  void* values;
  const int* places;
  u64 pitch;
  u32 fan, format;
};

// `Gates` in transfer.rs. A straight curve's gates are each a `Side`, and the others' are floats.
enum Curve { STRAIGHT, TANH, SIGMOID, GELU, SILU };
enum Side { DROPPED, ABOVE, BELOW };
struct Gates {
  void* values;
  u64 curve;
  float slope, rate;
};

// A curve that is not straight, and its slope.
DEVICE float smooth(u64 curve, float x, float& slope) {
  if (curve == TANH) {
    const float y = tanhf(x);
    return slope = 1.0f - y * y, y;
  }
  if (curve == GELU) {
    const float t = tanhf(0.79788456f * (x + 0.044715f * x * x * x));
    slope = 0.5f * (1.0f + t + x * (1.0f - t * t) * 0.79788456f * (1.0f + 0.134145f * x * x));
    return 0.5f * x * (1.0f + t);
  }
  const float y = sigmoid(x);
  if (curve == SILU) return slope = y * (1.0f + x * (1.0f - y)), x * y;
  return slope = y * (1.0f - y), y;
}

// A thread's samples that are still to do, and its first value in each.
struct Lot {
  u64 first, end;
  u32 element, size;
};

template <u32 N> DEVICE Lot lot_of(u64 id, u32 size, u64 samples, u64 share) {
  const u64 group = id / (size / N), first = group * share;
  return Lot{first, first + share < samples ? first + share : samples, (u32)(id * N - group * size), size};
}

DEVICE int place_of(View view, Lot lot, u32 copy) {
  return view.places ? view.places[(u64)copy * lot.size + lot.element] : (int)lot.element;
}

template <u32 N> DEVICE void gather(View view, Lot lot, Run<float, N>* values) {
  EACH_SAMPLE(k) EACH_VALUE(n) values[k].at[n] = 0.0f;
  for (u32 copy = 0; copy < view.fan; copy++) {
    const int place = place_of(view, lot, copy);
    if (place < 0) continue;
    Run<float, N> parts[GROUP];
    EACH_SAMPLE(k) parts[k] = run_at<float, N>(view.values, (lot.first + k) * view.pitch + place);
    EACH_SAMPLE(k) EACH_VALUE(n) values[k].at[n] += parts[k].at[n];
  }
}

template <u32 N> DEVICE void scatter(View view, Lot lot, const Run<float, N>* values) {
  for (u32 copy = 0; copy < view.fan; copy++) {
    const int place = place_of(view, lot, copy);
    if (place < 0) continue;
    EACH_SAMPLE(k) store<N>(view.values, (lot.first + k) * view.pitch + place, values[k], view.format);
  }
}

// The draws of each layer and sample, given those of each batch of `rows` samples.
KERNEL dropouts(u64 threads, u64 samples, u64 rows, const u64* draws, u64* to) {
  THREAD(id);
  const u64 sample = id % samples;
  to[id] = at(at(draws[sample / rows], sample % rows), id / samples);
}

template <u32 N>
DEVICE void activate_lot(Lot lot, View from, View to, Gates gates, const float* bias, u32 channels,
                         const u64* draws) {
  const Run<float, N> shift = bias ? run_at<float, N>(bias, lot.element % channels) : Run<float, N>{};
  const float scale = 1.0f / (1.0f - gates.rate);
  for (; lot.first < lot.end; lot.first += GROUP) {
    Run<float, N> values[GROUP];
    u64 draw[GROUP];
    EACH_SAMPLE(k) draw[k] = draws ? draws[lot.first + k] : 0;
    gather<N>(from, lot, values);
    EACH_SAMPLE(k) {
      Run<float, N> kept, &y = values[k];
      EACH_VALUE(n) y.at[n] += shift.at[n], kept.at[n] = 1.0f;
      if (draws) EACH_VALUE(n) kept.at[n] = keeps(draw[k], lot.element + n, gates.rate) ? scale : 0.0f;
      const u64 index = (lot.first + k) * lot.size + lot.element;
      if (gates.curve == STRAIGHT) {
        Run<unsigned char, N> sides;
        EACH_VALUE(n) {
          sides.at[n] = kept.at[n] == 0.0f ? DROPPED : y.at[n] > 0.0f ? ABOVE : BELOW;
          y.at[n] *= y.at[n] > 0.0f ? 1.0f : gates.slope;
        }
        if (gates.values) run_at<unsigned char, N>(gates.values, index) = sides;
      } else {
        Run<float, N> slopes;
        EACH_VALUE(n) {
          y.at[n] = smooth(gates.curve, y.at[n], slopes.at[n]);
          slopes.at[n] *= kept.at[n];
        }
        if (gates.values) run_at<float, N>(gates.values, index) = slopes;
      }
      EACH_VALUE(n) y.at[n] *= kept.at[n];
    }
    scatter<N>(to, lot, values);
  }
}

template <u32 N>
DEVICE Run<float, N> carry_lot(Lot lot, View from, View to, Gates gates, u64 summed) {
  const float above = 1.0f / (1.0f - gates.rate), below = gates.slope * above;
  const bool has_sides = gates.values && gates.curve == STRAIGHT;
  Run<float, N> sum = {};
  for (; lot.first < lot.end; lot.first += GROUP) {
    Run<float, N> values[GROUP];
    Run<unsigned char, N> sides[GROUP];
    const u64 index = lot.first * lot.size + lot.element;
    if (has_sides) EACH_SAMPLE(k) sides[k] = run_at<unsigned char, N>(gates.values, index + k * lot.size);
    gather<N>(from, lot, values);
    EACH_SAMPLE(k) {
      if (has_sides) {
        EACH_VALUE(n) values[k].at[n] *= sides[k].at[n] == ABOVE ? above : sides[k].at[n] == BELOW ? below : 0.0f;
      } else if (gates.values) {
        const Run<float, N> slopes = run_at<float, N>(gates.values, index + k * lot.size);
        EACH_VALUE(n) values[k].at[n] *= slopes.at[n];
      }
      if (lot.first + k < summed) EACH_VALUE(n) sum.at[n] += values[k].at[n];
    }
    scatter<N>(to, lot, values);
  }
  return sum;
}

// The forward pass. It leaves a gate for each value: the derivative of what it did.
KERNEL activate(u64 threads, u32 size, u64 samples, u64 share, const View from, View to,
                Gates gates, const float* bias, u32 channels, const u64* draws) {
  THREAD(id);
  activate_lot<1>(lot_of<1>(id, size, samples, share), from, to, gates, bias, channels, draws);
}

KERNEL activate_fours(u64 threads, u32 size, u64 samples, u64 share, const View from, View to,
                      Gates gates, const float* bias, u32 channels, const u64* draws) {
  THREAD(id);
  activate_lot<4>(lot_of<4>(id, size, samples, share), from, to, gates, bias, channels, draws);
}

// The backward pass, and the forward one with its choices frozen. `sums` gets each thread's sum
// over the samples before `summed`.
KERNEL carry(u64 threads, u32 size, u64 samples, u64 share, const View from, View to,
             const Gates gates, float* sums, u64 summed) {
  THREAD(id);
  const auto sum = carry_lot<1>(lot_of<1>(id, size, samples, share), from, to, gates, summed);
  if (sums) run_at<float, 1>(sums, id) = sum;
}

KERNEL carry_fours(u64 threads, u32 size, u64 samples, u64 share, const View from, View to,
                   const Gates gates, float* sums, u64 summed) {
  THREAD(id);
  const auto sum = carry_lot<4>(lot_of<4>(id, size, samples, share), from, to, gates, summed);
  if (sums) run_at<float, 4>(sums, 4 * id) = sum;
}

// A product with too few columns to fill cuBLAS's tiles, such as a generator's last layer. A thread
// makes up to four values of one row. The rows of `a` are `pitch` apart, and may overlap.
KERNEL multiply_thin(u64 threads, u32 columns, u32 depth, u32 pitch, const float* a,
                     const float* weights, float* to) {
  THREAD(id);
  const u32 N = 4, fours = (columns + 3) / 4, first = id % fours * 4;
  const u64 row = id / fours;
  float sums[4] = {};
#pragma unroll 4
  for (u32 term = 0; term < depth; term += N) {
    const Run<float, N> left = run_at<float, N>(a, row * pitch + term);
#pragma unroll
    for (u32 column = 0; column < 4; column++) {
      if (first + column >= columns) continue;
      const Run<float, N> right = run_at<float, N>(weights, (first + column) * depth + term);
      EACH_VALUE(n) sums[column] += left.at[n] * right.at[n];
    }
  }
  EACH_VALUE(n) if (first + n < columns) to[row * columns + first + n] = sums[n];
}

// Each channel's mean over the positions.
KERNEL average(u64 threads, u32 positions, u32 channels, const float* from, float* to) {
  THREAD(id);
  from += id / channels * positions * channels + id % channels;
  float sum = 0.0f;
  for (u32 position = 0; position < positions; position++) sum += from[(u64)position * channels];
  to[id] = sum / positions;
}

KERNEL average_gradient(u64 threads, u32 positions, u32 channels, const float* gradient, float* to) {
  THREAD(id);
  to[id] = gradient[id / channels / positions * channels + id % channels] / positions;
}

// Each sample of `both` is `size` values, and then as many weights.
KERNEL dot(u64 threads, u32 size, const float* both, float* to) {
  THREAD(id);
  both += 2 * id * size;
  float sum = 0.0f;
  for (u32 index = 0; index < size; index++) sum += both[index] * both[size + index];
  to[id] = sum;
}

KERNEL dot_gradient(u64 threads, u32 size, const float* both, const float* gradient, float* to) {
  THREAD(id);
  to[id] = gradient[id / size] * both[(2 * (id / size) + 1) * size + id % size];
}
