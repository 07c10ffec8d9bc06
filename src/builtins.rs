//! The built-in stages, one a line.

use pipe_api::Builtin;

pub const BUILTINS: &[Builtin] = &[];
