//! The cache's promises, as `docs/cache.md` gives them: a module for each promise, and a test
//! for each sentence.

mod never_corrupt;
mod never_lossy;
mod never_stale;
mod never_stuck;
mod never_wasteful;
mod repeatable;

/// `a` copies a declared file, and `b` copies `a`.
const CHAIN: &str = r#"
params: {rate: 0.0001}
stages:
  a:
    files: [data]
    with: {rate: $rate, shape: {x: 1, y: 2}}
    run: cp data "$out/x"; echo $rate > "$out/rate"
  b:
    inputs: {source: a}
    run: cp "$source/x" "$out"
"#;

fn chain() -> crate::project::Project {
    crate::project::Project::new(CHAIN).with("data", "one")
}
