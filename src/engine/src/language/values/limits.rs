//! What a pipeline may not exceed. `docs/language.md` states the same figures.

/// Of one pipeline file.
pub const FILE_BYTES: usize = 16 << 20;
/// Lists and mappings inside each other, and references that lead to references.
pub const NESTING: usize = 64;
/// Of a file with its aliases expanded, and of a value with its references resolved.
pub const EXPANDED_BYTES: usize = 64 << 20;
/// What each scalar, list and mapping counts towards [`EXPANDED_BYTES`], beside its text.
pub const VALUE_BYTES: usize = 32;
/// Files in one chain of `extends`.
pub const FILES: usize = 16;
/// Before `exclude` and `--where`.
pub const JOBS: usize = 2_000_000;
/// Of an adaptive search, whose proposals take longer the more trials there have been.
pub const ADAPTIVE_TRIALS: usize = 10_000;
/// Of one variable of a command. Linux starts no program with one of 128 KiB.
pub const VARIABLE_BYTES: usize = 120 << 10;
