//! Runs the examples in the manual's pages.
//!
//! A fenced block whose first line is a comment with a file's name is written to that file. A
//! `console` block's commands are run, and must print what it shows, but for times and hashes.
//! An `sh` block must succeed.

use crate::project::Project;
use regex::Regex;

fn mask(text: &str) -> String {
    let masks = [
        (r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "DATE"),
        (r"\b[\d.]+ s\b", "TIME"),
        (r"\b[\d.]+ KiB\b", "SIZE"),
        (r"\S*\b[0-9a-f]{8,}\b[-0-9a-f]*", "HASH"),
        (" +", " "),
        ("(?m)^ ", ""),
    ];
    masks.iter().fold(text.into(), |text: String, (pattern, mask)| {
        Regex::new(pattern).unwrap().replace_all(&text, *mask).into()
    })
}

fn follow(page: &str) {
    let mut project = Project::new("");
    project.root = project.outside.join("project");
    std::fs::create_dir(&project.root).unwrap();
    let mut commands = 0;
    for block in page.split("```").skip(1).step_by(2) {
        let (language, body) = block.split_once('\n').unwrap();
        if let Some(name) = body.lines().next().and_then(|line| line.strip_prefix("# ")) {
            project.write(name, body);
        } else if language == "sh" {
            project.sh(&format!("set -e\n{body}")).exits(0);
        } else if language == "console" {
            for example in format!("\n{}", body.trim_end()).split("\n$ ").skip(1) {
                let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
                let printed = project.sh(&format!("exec 2>&1; {command}")).stdout;
                assert_eq!(
                    mask(printed.trim_end()),
                    mask(shown),
                    "`{command}` printed:\n{printed}"
                );
                commands += 1;
            }
        }
    }
    assert!(commands > 0);
}

#[test]
fn the_examples_in_commands_md_are_true() {
    follow(include_str!("../docs/commands.md"));
}

#[test]
fn the_examples_in_studies_md_are_true() {
    follow(include_str!("../docs/studies.md"));
}

#[test]
fn the_examples_in_cache_md_are_true() {
    follow(include_str!("../docs/cache.md"));
}

#[test]
#[cfg(target_os = "linux")]
fn the_example_in_watching_md_is_true() {
    follow(include_str!("../docs/watching.md"));
}

#[test]
fn the_example_in_remote_md_is_true() {
    follow(include_str!("../docs/remote.md"));
}

#[test]
fn the_example_in_debugging_md_is_true() {
    follow(include_str!("../docs/debugging.md"));
}

#[test]
fn the_example_in_protection_md_is_true() {
    follow(include_str!("../docs/protection.md"));
}

#[test]
#[ignore = "needs python3 with scikit-learn"]
fn the_tutorial_can_be_followed() {
    follow(include_str!("../docs/tutorial.md"));
}

#[test]
#[ignore = "needs python3 with onnxruntime"]
fn the_examples_in_export_md_are_true() {
    follow(include_str!("../docs/export.md"));
}
