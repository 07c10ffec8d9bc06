//! The values of variables under `env` and `pass_env`, where they turn up in paths.

use super::stage;
use crate::project::{NOTHING, Project, tree};

#[track_caller]
fn shows_none(project: &Project, secrets: &[&str]) {
    for (path, bytes) in tree(&project.root) {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!secrets.iter().any(|it| text.contains(it)), "{path:?}: {text}");
    }
}

#[test]
fn no_secret_is_stored_or_shown_with_a_path() {
    let command = r#"cat "$data/for-$TOKEN" "$PRIVATE_DIR/x"; ls "$data" > /dev/null; touch "$checkpoint/c"; [ -e "$data/go" ]"#;
    let mut project = stage("publish: true, env: [TOKEN], pass_env: [PRIVATE_*],", command);
    project.set_env("TOKEN", "hunter2");
    project.set_env("PRIVATE_DIR", project.outside.join("confidential").to_str().unwrap());
    project.does(r#"mkdir "$PRIVATE_DIR"; touch "$PRIVATE_DIR/x"; echo one > ../data/for-hunter2"#);
    project.fail("");
    shows_none(&project, &["hunter2", "confidential"]);
    project.does("touch ../data/go").reruns("one");
    let reason = project.does("echo two > ../data/for-hunter2").reruns("two");
    assert_eq!(reason, "file ../data/for-${TOKEN} changed");
    shows_none(&project, &["hunter2", "confidential"]);

    project.does(r#"mv "$PRIVATE_DIR" ../moved"#);
    project.set_env("PRIVATE_DIR", project.outside.join("moved").to_str().unwrap());
    assert_eq!(project.run("").ran(), NOTHING);
}

#[test]
fn no_secret_is_stored_when_a_path_has_only_a_part_or_another_form_of_it() {
    let command = r#"
cd "$data"
for it in "$URL" "$URL.git" "${URL%/*}" "${URL:14:7}.lock" "$PRIVATE" "$PRIVATE/x"; do [ ! -e "$it" ]; done
touch "$checkpoint/c"; [ -e go ]"#;
    let mut project = stage("env: [URL], pass_env: [PRIVATE],", command);
    project.set_env("URL", "postgres://me:hunter2@db/x");
    project.set_env("PRIVATE", &format!("{}//confidential/./", project.outside.display()));
    project.fail("");
    shows_none(&project, &["hunter2", "confidential"]);
    project.does("touch ../data/go").reruns("");
    shows_none(&project, &["hunter2", "confidential"]);
    project.does("touch ../data/hunter2.lock");
    assert!(project.plan("").reason("a").ends_with("/data/${URL/4}.lock has appeared"));
}

#[test]
fn a_passed_value_that_is_in_a_path_by_chance_can_change() {
    for in_full in [false, true] {
        let mut project = stage("pass_env: [WANDB_*],", r#"cat "$data"/glitch*/a"#);
        let data = if in_full { format!("{}/data/", project.outside.display()) } else { "".into() };
        project.set_env("WANDB_X", &format!("{data}glitches"));
        project.does("mkdir ../data/glitches; echo one > ../data/glitches/a").reruns("one");
        shows_none(&project, &["glitches"]);
        for value in ["", "other", &format!("{data}glitches-v2")] {
            project.set_env("WANDB_X", value);
            project.is_cached("one");
        }
        let reason = project.does("echo two > ../data/glitches/a").reruns("two");
        assert!(reason.ends_with("${WANDB_X}/a changed"), "{reason}");
    }
}
