//! The pipelines of `docs/switching.md`, with stand-ins for the programs that they call.

use crate::project::{NOTHING, Project};
use std::{fs, os::unix::fs::PermissionsExt};

/// A project whose pipeline is the first one under a heading of the page.
fn example(heading: &str, programs: &[(&str, &str)]) -> Project {
    let page = include_str!("../../docs/switching.md");
    let (_, section) = page.split_once(&format!("\n## {heading}\n")).unwrap();
    let (_, block) = section.split_once("```yaml\n").unwrap();
    let mut project = Project::new(block.split_once("```").unwrap().0);
    let bin = project.outside.join("bin");
    fs::create_dir(&bin).unwrap();
    for (name, script) in programs {
        fs::write(bin.join(name), format!("#!/bin/bash\nset -euo pipefail\n{script}\n")).unwrap();
        fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    project.prefer(&["bin"]);
    project
}

/// The `.py` files of these tests hold bash.
const PYTHON: (&str, &str) = ("python", r#"exec bash -euo pipefail "$@""#);

#[test]
fn dvcs_example_reruns_what_a_param_or_a_script_touches() {
    let project = example("DVC", &[PYTHON])
        .with("data/posts.xml", "posts")
        .with("src/prepare.py", r#"echo "$(< "$1") $2 $3" > "$4/posts""#)
        .with("src/featurize.py", r#"echo "$(< "$1/posts") $2 $3" > "$4/features""#)
        .with("src/train.py", r#"echo "$(< "$1/features") $2 $3 $4" > "$5/model""#)
        .with("src/evaluate.py", r#"test -s "$2/features"; echo "{\"of\": \"$(< "$1/model")\"}""#);
    assert_eq!(project.run("").ran(), ["evaluate", "featurize", "prepare", "train"]);
    let published = project.read("reports/p/metrics.json");
    assert_eq!(published, "{\"of\": \"posts 0.2 1 200 2 50 0.01 1\"}\n");

    assert_eq!(project.run("--set n_est=100").ran(), ["evaluate", "train"]);
    assert_eq!(project.run("--set ngrams=1").ran(), ["evaluate", "featurize", "train"]);
    assert_eq!(project.run("--sweep n_est=50,100").ran(), NOTHING);

    project.write("src/evaluate.py", "echo {}");
    assert_eq!(project.run("").ran(), ["evaluate"]);
}

const BWA: &str = r#"test -s "$4.bwt"; cat "$5""#;
const SAMTOOLS: &str = r#"
case $1 in
  view) cat ;;
  sort) sort "$2" -o "$4" ;;
  index) wc -l < "$2" > "$2.bai" ;;
esac"#;
const BCFTOOLS: &str = r#"
case $1 in
  mpileup) cat "$3"; for bam in "${@:4}"; do test -s "$bam.bai"; cat "$bam"; done ;;
  call) paste -s -d ' ' ;;
esac"#;

#[test]
fn snakemakes_tutorial_maps_only_a_new_sample() {
    let programs = [PYTHON, ("bwa", BWA), ("samtools", SAMTOOLS), ("bcftools", BCFTOOLS)];
    let project = example("Snakemake", &programs)
        .with("data/genome.fa", "genome\n")
        .with("data/genome.fa.bwt", "index\n")
        .with("data/samples/A.fastq", "a2\na1\n")
        .with("data/samples/B.fastq", "b1\n")
        .with("plot.py", r#"cp "$1" "$2""#);
    assert_eq!(project.run("").ran().len(), 8);
    assert_eq!(project.read("reports/p/quality.svg"), "genome a1 a2 b1\n");
    assert_eq!(project.run("").ran(), NOTHING);

    project.write("data/samples/C.fastq", "c1\n");
    let of_c = |stage| format!("{stage}[sample=data/samples/C.fastq]");
    let expected = ["call".into(), of_c("index"), of_c("map"), "plot".into(), of_c("sort")];
    assert_eq!(project.run("").ran(), expected);
    assert_eq!(project.read("reports/p/quality.svg"), "genome a1 a2 b1 c1\n");
}
