//! What each release has stored, by the script `make`, still opens.

use crate::project::{NOTHING, Project};
use pipe_format_signals::Signals;
use std::{fs, path::Path};

fn releases() -> Vec<Project> {
    let all = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/releases")).unwrap();
    let copy = |folder| {
        let project = Project::new("");
        project.sh(&format!("cp -R {folder:?}/. .")).exits(0);
        project
    };
    let projects =
        Vec::from_iter(all.map(|it| it.unwrap().path()).filter(|it| it.is_dir()).map(copy));
    assert!(!projects.is_empty());
    projects
}

#[test]
fn its_cache_is_whole_and_serves_every_job() {
    for project in releases() {
        assert_eq!(
            project.sh("pipe cache verify").exits(0).stdout,
            "5 results checked, 0 damaged\n"
        );
        // The built-ins' code may have changed since.
        let run = "pipe run pipeline.yaml --json --accept data --accept train --accept generate";
        assert_eq!(project.sh(run).exits(0).ran(), NOTHING);
        assert_eq!(project.sh("pipe log pipeline.yaml note").stdout, "first\n");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_result_from_before_watching_is_served_and_marked_until_it_is_remade() {
    for project in releases().into_iter().filter(|it| !it.has("cache/v1/seen")) {
        project.sh("sed -i.old 's/note: {/note: {publish: true, /' pipeline.yaml").exits(0);
        let page = |options: &str| {
            let run = project.sh(&format!("pipe run pipeline.yaml note --json {options}")).exits(0);
            (
                run.ran().len(),
                project.read("reports/pipeline/run.html").contains("1 result not watched"),
            )
        };
        assert_eq!((page(""), page("--force note")), ((0, true), (1, false)));
    }
}

#[test]
fn its_runs_are_listed_and_compared() {
    for project in releases() {
        assert!(
            project.sh("pipe runs pipeline.yaml").exits(0).stdout.contains("pipeline@word=earlier")
        );
        let diff = project.sh("pipe diff pipeline.yaml 1 2 | tr -s ' '").stdout;
        assert!(
            diff.contains(r#"word "earlier" "first""#) && diff.contains("note letters 7 5 -2"),
            "{diff}"
        );
    }
}

#[test]
fn its_model_generates_the_same_signals() {
    for project in releases() {
        let folder = |file: &str| {
            let found = project.sh(&format!("dirname cache/v1/results/*/*/{file}")).stdout;
            project.root.join(found.trim())
        };
        let (model, stored) = (folder("model.json"), Signals::read(&folder("latent.npy")).unwrap());
        let (with, out) = (serde_json::json!({"count": 2}), project.root.join("again"));
        pipe_api::testing::Bench::default()
            .run::<pipe_gan::Generate>(with, &[("model", &model)], &out)
            .unwrap();
        let again = Signals::read(&out).unwrap();
        assert_eq!((&again.shape, again.count()), (&stored.shape, 2));
        assert!(
            again
                .values
                .iter()
                .zip(&stored.values)
                .all(|(a, b)| (a - b).abs() < 1e-5 * stored.peak())
        );
    }
}
