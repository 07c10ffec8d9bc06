//! The report of a user's own study, through the engine. The stage's own tests have the rest.

use crate::project::{NOTHING, Project, tree};
use serde_json::json;

/// Fourteen models, `a` to `n`, whose `size` runs from 9 to 22 and then starts again at 1.
const STUDY: &str = r#"
params: {rate: 0.25, version: "3.10", train: {depth: 4}}
stages:
  fit:
    matrix: {model: [a, b, c, d, e, f, g, h, i, j, k, l, m, n]}
    run: |
      size=$(( ($(printf %d "'$model") - 89) % 20 + 1 ))
      [ "$model" != c ] || exit 3
      echo "{\"size\": $size, \"cost\": -$size, \"note\": \"$rate $version\"}" > "$out/metrics.json"
      : "$train"
  report:
    uses: report
    gather: all
    partial: true
    publish: true
    inputs: {fit: fit}
    with:
      title: 'Sizes: 50% & {more} \ ~ 模型'
      metrics: {size: {goal: max}, cost: {goal: max}}
      failures: {blew up: 3}
"#;

#[test]
fn the_page_has_params_and_named_failures_and_the_terminal_says_what_is_left_out() {
    let project = Project::new(STUDY);
    let output = project
        .fail("")
        .says("warning: report: Of the metrics of `fit`, these are no numbers: note.");
    let settings = output.read("report", "tables/settings.csv");
    for row in [",rate,0.25\n", ",version,3.10\n", ",train.depth,4\n"] {
        assert!(settings.contains(row), "{row} in {settings}");
    }
    assert!(output.read("report", "results.csv").contains("fit,c,size,,blew up"));
    assert!(output.read("report", "index.html").contains("<strong>l</strong> is best"));

    // The order of the metrics is in the key, and the first leads.
    assert_eq!(project.fail("").ran(), NOTHING);
    project.edit("size: {goal: max}, cost: {goal: max}", "cost: {goal: max}, size: {goal: max}");
    assert!(project.fail("").read("report", "index.html").contains("<strong>m</strong> is best"));
}

#[test]
#[ignore = "needs chromium"]
fn a_table_sorts_by_value_filters_and_reads_without_scripts() {
    let project = Project::new(STUDY).with("sort.py", include_str!("sort.py"));
    project.fail("");
    let seen =
        project.sh("python3 sort.py reports/*/index.html table-fit size blew").exits(0).json();
    let first = "abcdefghijklmn";
    assert_eq!(seen, json!([first, "mnabdefghijklc", "lkjihgfedbanmc", first, "c", first]));
}

#[test]
#[ignore = "needs pdflatex"]
fn every_table_and_figure_compiles_in_a_latex_document() {
    let project = Project::new(&STUDY.replace("[a, b,", r"['a_%&\x^~#$$η模[', b,"));
    let output = project.fail("");
    let files = tree(&output.path("report", "")).into_keys();
    let body = String::from_iter(files.filter_map(|file| match file.extension()?.to_str()? {
        "tex" => Some(format!("\\input{{{}}}\n", file.display())),
        "pdf" => Some(format!("\\includegraphics{{{}}}\n\n", file.display())),
        _ => None,
    }));
    assert!(body.contains("fit.tex") && body.contains("answer.pdf"));
    let head = "\\documentclass{article}\\usepackage{graphicx}\\begin{document}";
    project.write("paper.tex", &format!("{head}\n{body}\\end{{document}}\n"));
    project.sh("TEXINPUTS=reports/p: pdflatex -halt-on-error paper.tex >&2").exits(0);
}
