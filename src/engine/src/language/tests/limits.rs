//! Each limit is refused by name, before the work that it guards against.

use super::*;

/// Params `p0` to `p<levels>`, each made by `step` from the name of the one before.
fn chain(levels: usize, step: impl Fn(&str) -> String) -> String {
    let params = (1..=levels).map(|n| format!("  p{n}: &p{n} {}\n", step(&format!("p{}", n - 1))));
    let params: String = params.collect();
    format!("params:\n  p0: &p0 text\n{params}stages: {{a: {{run: x, with: {{v: $p{levels}}}}}}}")
}

#[test]
fn a_huge_file_is_refused() {
    assert_eq!(complaint(&"#".repeat((16 << 20) + 1)), "it is larger than the limit of 16 MiB");
}

#[test]
fn deep_nesting_is_refused() {
    let too_deep = "this nests deeper than the limit of 64 levels";
    assert_eq!(complaint(&format!("params: {}", "[".repeat(1_000_000))), too_deep);
    assert_eq!(complaint(&"- ".repeat(1000)), too_deep);
    assert_eq!(complaint(&chain(1000, |before| format!("${before}"))), too_deep);
    loads(&chain(20, |before| format!("[${before}]")));
    loads(&format!("stages: {{a: {{run: '{}'}}}}", "[".repeat(3000)));
}

#[test]
fn explosive_aliases_and_references_are_refused() {
    let too_large = "aliases or references expand past the limit of 64 MiB";
    assert_eq!(
        complaint(&chain(30, |before| format!("[*{before}, *{before}]"))),
        "aliases are followed more than the limit of 100 times for each value written"
    );
    let copies = format!("x-a: &a {}\nx-b: [{}]", "a".repeat(1 << 20), "*a,".repeat(70));
    assert_eq!(complaint(&copies), too_large);
    assert_eq!(complaint(&chain(30, |before| format!("[${before}, ${before}]"))), too_large);
    assert_eq!(complaint(&chain(30, |before| format!("${{{before}}}${{{before}}}"))), too_large);
}

#[test]
fn too_many_jobs_are_refused_before_they_are_made() {
    let with = |stages: &str| {
        complaint(&format!(
            "{{params: {{k: {:?}}}, stages: {{{stages}}}}}",
            Vec::from_iter(0..2000)
        ))
    };
    let past = "takes the pipeline past the limit of 2000000 jobs: it has at least";
    assert_eq!(
        with("a: {run: x, matrix: {p: $k, q: $k, r: $k}}"),
        format!("`a` {past} 8000000000")
    );
    assert_eq!(
        with(
            "a: {run: x, matrix: {p: $k}}, b: {run: x, matrix: {q: $k}}, \
             c: {run: x, inputs: {a: a, b: b}}"
        ),
        format!("`c` {past} 4000000")
    );
}

#[test]
fn a_long_chain_of_files_is_refused() {
    let link = |project: Project, n| project.with(&format!("{n}"), &format!("extends: {}", n + 1));
    (0..20).fold(Project::new("extends: 0"), link).refuses(
        "",
        "
        14:1:10: `extends` chains more than the limit of 16 files
          1 | extends: 15
            |          ^",
    );
}

#[test]
fn a_variable_that_no_program_can_take_is_refused() {
    let pipeline = format!("stages: {{a: {{run: x, with: {{v: {}}}}}}}", "v".repeat(200_000));
    assert_eq!(complaint(&pipeline), "`v` is longer than the limit of 120 KiB");
}
