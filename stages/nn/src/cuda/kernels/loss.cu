// A loss's formula and its derivatives, by arithmetic on dual numbers.

// `Code` and `Instruction` in program.rs. The operands of an instruction come before it.
enum Code {
  OUTPUT, LOG_SOFTMAX, TARGET, STEEPNESS, CONSTANT,
  NEGATE, SQUARE, LOGISTIC, RELU,
  ADD, MULTIPLY, CROSS_ENTROPY
};
struct Instruction {
  u32 code;
  float constant;
};

// `Goal` in objective.rs: what is asked of one batch of samples, and where their losses go.
struct Goal {
  float* losses;
  u32 first, end, is_steep;
  float weight;
};

// A value, with its derivatives by one number of the output and by the steepness.
struct Dual {
  float value, by_output, by_steepness;
};

// `value` is a function of `a` and `b`, with these slopes.
DEVICE Dual chain(float value, float of_a, Dual a, float of_b, Dual b) {
  return {value, of_a * a.by_output + of_b * b.by_output,
          of_a * a.by_steepness + of_b * b.by_steepness};
}

DEVICE Dual apply(u32 code, Dual a, Dual b) {
  const float x = a.value, y = b.value;
  if (code == NEGATE) return chain(-x, -1.0f, a, 0.0f, b);
  if (code == SQUARE) return chain(x * x, 2.0f * x, a, 0.0f, b);
  if (code == LOGISTIC) return chain(sigmoid(x), sigmoid(x) * sigmoid(-x), a, 0.0f, b);
  if (code == RELU) return chain(x < 0.0f ? 0.0f : x, x > 0.0f, a, 0.0f, b);
  if (code == ADD) return chain(x + y, 1.0f, a, 1.0f, b);
  if (code == MULTIPLY) return chain(x * y, y, a, x, b);
  return chain((x < 0.0f ? 0.0f : x) - x * y + log1pf(expf(-fabsf(x))), sigmoid(x) - y, a, -x, b);
}

// The loss of the sample whose `width` outputs and targets start at `start`. Its derivative is by
// the output `own`.
DEVICE Dual evaluate(Goal goal, const Instruction* program, const float* outputs,
                     const float* targets, u64 start, u32 width, u32 own, float steepness) {
  outputs += start;
  float largest = outputs[0], total = 0.0f;
  for (u32 index = 1; index < width; index++) largest = fmaxf(largest, outputs[index]);
  for (u32 index = 0; index < width; index++) total += expf(outputs[index] - largest);
  const float chance = expf(outputs[own] - largest) / total;
  // `DEPTH` in program.rs.
  Dual stack[8], sum = {};
  for (u32 index = 0; index < width; index++) {
    const float output = outputs[index], is_own = index == own;
    u32 top = 0;
    for (u32 line = goal.first; line < goal.end; line++) {
      const u32 code = program[line].code;
      const Dual second = code >= ADD ? stack[--top] : Dual{};
      const Dual result = code >= NEGATE        ? apply(code, stack[--top], second)
                          : code == OUTPUT      ? Dual{output, is_own, 0.0f}
                          : code == LOG_SOFTMAX ? Dual{output - largest - logf(total), is_own - chance, 0.0f}
                          : code == TARGET      ? Dual{targets[start + index], 0.0f, 0.0f}
                          : code == STEEPNESS   ? Dual{steepness, 0.0f, 1.0f}
                                                : Dual{program[line].constant, 0.0f, 0.0f};
      stack[top++] = result;
    }
    sum = apply(ADD, sum, stack[0]);
  }
  return sum;
}

// Each sample's loss, and in `seeds` its gradient by the output times its weight. Where the loss
// reads the steepness the seed is 1, so that the backward pass gives the output's own gradient.
KERNEL output_losses(u64 threads, u32 rows, u32 width, const Goal* goals, const Instruction* program,
                     const float* targets, const float* outputs, float* seeds) {
  THREAD(id);
  const u64 sample = id / width;
  const Goal goal = goals[sample / rows];
  seeds[id] = 1.0f;
  if (goal.is_steep) return;
  const Dual loss = evaluate(goal, program, outputs, targets, sample * width, width, id % width, 0.0f);
  seeds[id] = goal.weight * loss.by_output;
  if (id % width == 0) goal.losses[sample % rows] = loss.value;
}

// The other losses, of the samples from `first` on. `slopes` come in as each output's gradient,
// whose squared lengths are `squares`, and leave as the loss's gradient by them.
KERNEL steepness_losses(u64 threads, u64 size, u32 rows, u64 first, const Goal* goals,
                        const Instruction* program, const float* targets, const float* outputs,
                        const float* squares, float* slopes, float* seeds) {
  THREAD(id);
  const u64 sample = first + id / size;
  const Goal goal = goals[sample / rows];
  const float length = sqrtf(squares[id / size]);
  const Dual loss = evaluate(goal, program, outputs, targets, sample, 1, 0, length);
  slopes[id] *= length > 1e-20f ? goal.weight * loss.by_steepness / length : 0.0f;
  if (id % size) return;
  goal.losses[sample % rows] = loss.value;
  seeds[id / size] = goal.weight * loss.by_output;
}
