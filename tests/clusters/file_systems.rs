//! A cache on a file system that lacks some calls, as those of clusters may.

use super::libraries;
use crate::project::Project;

/// With `env` the cache needs a salt, which is always synced.
const PIPELINE: &str = "stages: {a: {env: [X], run: mark a}}";
const RUN: &str = "X=y LD_PRELOAD=./refuse.so pipe run p.yaml";

#[test]
fn a_run_works_where_a_full_sync_is_refused() {
    let project = Project::new(PIPELINE);
    let source = r#"
        extern "C" { fn __errno_location() -> *mut i32; }
        #[no_mangle] pub unsafe extern "C" fn fsync(_: i32) -> i32 { *__errno_location() = 38; -1 }"#;
    libraries::build(&project, "refuse.so", "refuse.so", source);
    project.sh(RUN).exits(0);
    project.sh(RUN).exits(0);
    assert_eq!(project.marks("a").len(), 1);
}

#[test]
fn without_locks_no_job_starts_and_the_cause_is_named() {
    let project = Project::new(PIPELINE);
    // The commands 5 to 7 are `F_GETLK`, `F_SETLK` and `F_SETLKW`.
    let source = r#"
        extern "C" { fn __errno_location() -> *mut i32; fn fcntl64(file: i32, command: i32, ...) -> i32; }
        #[no_mangle] pub unsafe extern "C" fn fcntl(file: i32, command: i32, argument: usize) -> i32 {
            if let 5..=7 = command { *__errno_location() = 38; -1 } else { fcntl64(file, command, argument) }
        }"#;
    libraries::build(&project, "refuse.so", "refuse.so", source);
    project.sh(RUN).exits(2).says("its file system refuses file locks").says("`--cache`");
    assert!(project.marks("a").is_empty());
}
