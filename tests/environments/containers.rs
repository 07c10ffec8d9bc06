//! How a container is prepared and started.

use super::{project, without_tools};
use crate::project::NOTHING;

const PIPELINE: &str = r#"
environment: {container: image.sif}
stages:
  a:
    with: {seed: 7}
    run: echo "$IMAGE $seed ${JAVA_HOME-}" > "$out/v"; echo "$OPTIONS" > "$out/options"
"#;

#[test]
fn a_changed_image_reruns_the_job_and_nothing_else_does() {
    let mut project = project(PIPELINE).with("image.sif", "one");
    project.set_env("JAVA_HOME", "/the/hosts");
    assert_eq!(project.run("").read("a", "v"), "one 7 \n");
    project.write("image.sif", "two, and unmountable");
    let second = project.run("");
    assert!(second.reason("a").starts_with("the environment's image.sif changed"));
    assert_eq!(second.read("a", "v"), "two, and unmountable 7 \n");

    project.write("image.sif", "one");
    let elsewhere = project.sh(&format!("{} run p.yaml --json", without_tools())).exits(0);
    assert_eq!(elsewhere.ran(), NOTHING);
    assert_eq!(project.run("--force a").read("a", "v"), "one 7 \n");
}

#[test]
fn it_is_shown_only_the_jobs_paths_and_a_gpu_if_the_job_has_one() {
    let mut project = project(PIPELINE).with("image.sif", "one").with("../a,b", "data");
    let data = project.outside.join("a,b");
    project.edit("    with:", &format!("    files: [{data:?}]\n    with:"));
    let options = project.run("").read("a", "options");
    let data = data.display();
    let mount = format!("type=bind,\"source={data}\",\"destination={data}\",ro");
    let has = |options: &str, line: &str| options.lines().any(|it| it == line);
    assert!(
        has(&options, "--contain") && has(&options, &mount) && !has(&options, "--nv"),
        "{options}"
    );
    project.set_env("CUDA_VISIBLE_DEVICES", "0");
    assert!(has(&project.run("--force a --set stages.a.gpus=1").read("a", "options"), "--nv"));
}

#[test]
fn a_definition_is_built_again_when_a_file_that_it_copies_changes() {
    let project = project(&PIPELINE.replace("image.sif", "image/a.def"))
        .with("image/a.def", "%files\nbase.txt /opt\n")
        .with("image/base.txt", "one");
    project.run("");
    project.write("image/base.txt", "two");
    let second = project.run("");
    assert!(second.reason("a").starts_with("the environment's image/base.txt changed"));
    assert!(second.read("a", "v").ends_with("two 7 \n"));
}

#[test]
fn an_image_that_is_replaced_while_its_job_runs_gives_no_result() {
    let project =
        project("environment: {container: image.sif}\nstages: {a: {env: [TMPDIR], run: hold a}}")
            .with("image.sif", "one");
    let run = project.spawn("");
    project.await_marks("a", 1);
    project.write("image.sif", "another");
    project.release("a");
    run.finish().exits(1).says("the environment `container: image.sif` changed while it ran");
}
