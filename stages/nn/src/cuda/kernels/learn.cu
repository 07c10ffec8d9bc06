// The optimisers.

// `Descent` in parameter.rs. Adam's moments are divided by `debias1` and `debias2`; RMSprop has only
// `beta2`.
struct Descent {
  u32 adam;
  float rate, beta1, beta2, debias1, debias2, epsilon, l2, clip, keep;
};

// Steps along the sum of `shares` gradients, and clears them.
KERNEL descend(u64 threads, u32 shares, const Descent* descent, float* gradients, float* values,
               float* average, float* first, float* second) {
  THREAD(id);
  const Descent it = *descent;
  float value = values[id], mean = first[id], square = second[id], gradient = 0.0f;
  const float earlier = average[id];
  // With no store among them, the loads overlap.
#pragma unroll 16
  for (u32 share = 0; share < shares; share++) gradient += gradients[share * threads + id];
  for (u32 share = 0; share < shares; share++) gradients[share * threads + id] = 0.0f;
  gradient += it.l2 * value;
  second[id] = square = it.beta2 * square + (1.0f - it.beta2) * gradient * gradient;
  if (it.adam) {
    first[id] = mean = it.beta1 * mean + (1.0f - it.beta1) * gradient;
    value -= it.rate * (mean / it.debias1) / (sqrtf(square / it.debias2) + it.epsilon);
  } else {
    value -= it.rate * gradient / sqrtf(square + it.epsilon);
  }
  // Unlike fminf and fmaxf, this lets a NaN through.
  value = value > it.clip ? it.clip : value < -it.clip ? -it.clip : value;
  values[id] = value;
  average[id] = it.keep > 0.0f ? it.keep * earlier + (1.0f - it.keep) * value : value;
}

// Writes the weights as the operands of both directions: see linear.rs.
KERNEL pack(u64 threads, u32 narrow, u32 wide, u32 depth, u32 reach, u32 format,
            const float* weights, void* narrowing, void* widening) {
  THREAD(id);
  const u32 row = id / narrow, column = id % narrow;
  const u64 slot = (u64)(row % wide) * reach + reach - 1 - row / wide;
  // Each of the two is written in its own order, so that a warp's stores lie side by side.
  const float along = weights[id], across = weights[id % depth * narrow + id / depth];
  store<1>(widening, slot * narrow + column, {{along}}, format);
  store<1>(narrowing, id, {{across}}, format);
}
