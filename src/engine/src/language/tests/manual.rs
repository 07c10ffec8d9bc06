//! `docs/language.md` tells the truth.

use super::*;
use crate::language::{read::fields, values::limits};

fn manual() -> String {
    fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/language.md")).unwrap()
}

#[test]
fn each_example_has_the_jobs_that_it_says() {
    let manual = manual();
    let examples = manual.split("```yaml\n").skip(1).map(|it| it.split("```").next().unwrap());
    let examples: Vec<_> = examples.collect();
    for example in &examples {
        let project = Project::new(examples[0]).with("example.yaml", example);
        let jobs = project.try_load("example.yaml", "").unwrap().jobs.len();
        assert!(example.ends_with(&format!("# {jobs} jobs\n")), "{jobs} jobs in\n{example}");
    }
}

#[test]
fn each_field_and_limit_is_stated() {
    let manual = manual().replace(',', "");
    let fields = fields::TOP_LEVEL.iter().chain(fields::STAGE).map(|it| format!("`{}`", it.name));
    let limits = [
        format!("| {} MiB |", limits::FILE_BYTES >> 20),
        format!("| {} levels |", limits::NESTING),
        format!("| {} MiB at {} bytes", limits::EXPANDED_BYTES >> 20, limits::VALUE_BYTES),
        format!("| {} files |", limits::FILES),
        format!("| {} |", limits::JOBS),
        format!("| {} |", limits::ADAPTIVE_TRIALS),
        format!("| {} KiB |", limits::VARIABLE_BYTES >> 10),
    ];
    for text in fields.chain(limits) {
        assert!(manual.contains(&text), "{text}");
    }
}
