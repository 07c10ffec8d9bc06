// Ways to pick, draw, blend and transform samples. A thread makes one value.

KERNEL pick(u64 threads, u64 size, const u64* rows, const float* from, float* to) {
  THREAD(id);
  to[id] = from[rows[id / size] * size + id % size];
}

KERNEL normal(u64 threads, u64 size, const u64* first, const u64* draws, float* to) {
  THREAD(id);
  const u64 bits = at(at(*draws, *first + id / size), id % size);
  const double high = ((bits >> 32) + 0.5) / 4294967296.0, low = ((u32)bits + 0.5) / 4294967296.0;
  to[id] = sqrt(-2.0 * log(high)) * cos(6.283185307179586 * low);
}

KERNEL interpolate(u64 threads, u64 size, const float* shares, const float* a, const float* b,
                   float* to) {
  THREAD(id);
  to[id] = a[id] + shares[id / size] * (b[id] - a[id]);
}

// `map` has a row for each input, and then the offset.
KERNEL affine(u64 threads, u64 inputs, u64 outputs, const float* map, const float* from, float* to) {
  THREAD(id);
  from += id / outputs * inputs, map += id % outputs;
  float sum = map[inputs * outputs];
  for (u64 input = 0; input < inputs; input++) sum += from[input] * map[input * outputs];
  to[id] = sum;
}

// With two `channels`, the first is filtered down the image and the second across it. A series is
// an image of one row.
KERNEL filter(u64 threads, u32 size, u32 results, u32 width, u32 channels, const float* taps,
              u32 count, const float* from, float* to) {
  THREAD(id);
  const u32 result = id % results, place = result / channels, columns = width + 1 - count;
  const u32 step = result % channels == channels - 1 ? 1 : width;
  from += id / results * size + place / columns * width + place % columns;
  float sum = 0.0f;
  for (u32 tap = 0; tap < count; tap++) sum += taps[tap] * from[tap * step];
  to[id] = sum;
}

KERNEL filter_gradient(u64 threads, u32 size, u32 results, u32 width, u32 channels,
                       const float* taps, u32 count, const float* gradient, float* sums) {
  THREAD(id);
  const u32 y = id % size / width, x = id % size % width;
  const u32 columns = width + 1 - count, rows = results / channels / columns;
  gradient += id / size * results;
  float sum = 0.0f;
  for (u32 tap = 0; tap < count; tap++) {
    // A difference below zero wraps round, and so is out of range too.
    if (channels == 2 && y - tap < rows && x < columns)
      sum += taps[tap] * gradient[2 * ((y - tap) * columns + x)];
    if (y < rows && x - tap < columns)
      sum += taps[tap] * gradient[channels * (y * columns + x - tap + 1) - 1];
  }
  sums[id] += sum;
}

// `turns` has the cosine and the sine of each multiple of 2π / size. With a `gradient`, it gives
// that of each bin's two parts in place of the amplitude.
KERNEL amplitude(u64 threads, u32 size, float floor, const float* turns, const float* from,
                 const float* gradient, float* to) {
  THREAD(id);
  const u32 bins = size / 2 + 1, bin = id % bins;
  from += id / bins * size;
  float even = 0.0f, odd = 0.0f;
  for (u32 index = 0, turn = 0; index < size; index++) {
    even += from[index] * turns[2 * turn];
    odd += from[index] * turns[2 * turn + 1];
    turn += bin;
    if (turn >= size) turn -= size;
  }
  const float value = sqrtf((even * even + odd * odd) / size + floor * floor);
  if (!gradient) {
    to[id] = value;
    return;
  }
  to[2 * id] = even * (gradient[id] / (size * value));
  to[2 * id + 1] = odd * (gradient[id] / (size * value));
}

KERNEL amplitude_gradient(u64 threads, u32 size, const float* turns, const float* parts,
                          float* sums) {
  THREAD(id);
  const u32 bins = size / 2 + 1, index = id % size;
  parts += id / size * 2 * bins;
  float sum = 0.0f;
  for (u32 bin = 0, turn = 0; bin < bins; bin++) {
    sum += parts[2 * bin] * turns[2 * turn] + parts[2 * bin + 1] * turns[2 * turn + 1];
    turn += index;
    if (turn >= size) turn -= size;
  }
  sums[id] += sum;
}
