//! What a job in a uv environment depends on.

use super::{VERSION, uv_project, without_tools};
use crate::project::{NOTHING, Project};

fn lock_with(source: &str) -> String {
    format!("# one\n[[package]]\nname = 'mine'\nsource = {{ {source} }}\n")
}

fn add_program(project: &Project, path: &str, text: &str) {
    project.write(path, &format!("#!/bin/sh\necho {text}\n"));
    project.sh(&format!("chmod +x {path}")).exits(0);
}

#[test]
fn a_changed_lock_reruns_the_job_and_going_back_runs_nothing() {
    let project = uv_project(VERSION);
    project.run("");
    project.write("uv.lock", "# two\n");
    let second = project.run("");
    assert!(second.reason("a").starts_with("the environment's uv.lock changed"), "{second:?}");
    assert_eq!(second.read("a", "v"), "two\n");
    assert!(project.sh("pipe diff p.yaml").stdout.contains("the environment's uv.lock changed"));
    project.write("uv.lock", "# one\n");
    let third = project.run("");
    assert_eq!((third.ran().len(), third.read("a", "v")), (0, "one\n".into()));
    project.write("uv.lock", "# three\n");
    assert_eq!(project.run("--accept a").ran(), NOTHING);
    assert_eq!(project.marks("builds").len(), 2);
}

#[test]
fn the_python_version_counts_and_a_linters_settings_do_not() {
    let project = uv_project(VERSION);
    project.run("");
    project.write("pyproject.toml", "[project] # ours\nname = 'study'\n[tool.ruff]\nfix = true\n");
    assert_eq!(project.run("").ran(), NOTHING);
    project.write(".python-version", "3.12\n");
    assert_eq!(project.run("").reason("a"), "the environment's .python-version was added");
}

#[test]
fn a_missing_tool_and_a_missing_or_stale_lock_are_named() {
    let project = uv_project(VERSION);
    project.sh(&format!("{} run p.yaml", without_tools())).exits(1).says("it needs `uv` on PATH");
    project.write("pyproject.toml", "[project]\nname = 'stale'\n");
    project.fail("").says("uv.lock does not match pyproject.toml").says("`uv lock` updates it");
    assert!(project.marks("builds")[0].starts_with("sync --locked"));
    project.write("uv.lock", "not = = toml");
    project.sh("pipe plan p.yaml").exits(2).says("uv.lock is not valid TOML");
    project.sh("rm uv.lock; pipe plan p.yaml").exits(2).says("there is no uv.lock");
    project.sh("rm pyproject.toml; pipe plan p.yaml").exits(2).says("there is no pyproject.toml");
}

#[test]
fn a_member_of_a_workspace_goes_by_the_workspaces_lock() {
    let project = uv_project(&VERSION.replace("uv: .", "uv: packages/mine"))
        .with("packages/mine/pyproject.toml", "[project]\nname = 'mine'\n");
    project.sh("pipe plan p.yaml").exits(2).says("there is no packages/mine/uv.lock");
    let key = |lock: &str| {
        project.write("uv.lock", &(lock_with("virtual = 'packages/mine'") + lock));
        project.plan("").field("a", "key")
    };
    assert_ne!(key(""), key("# more"));
}

#[test]
fn the_callers_environment_neither_reaches_the_job_nor_reruns_it() {
    let mut project = uv_project(
        r#"
environment: {uv: .}
stages:
  a:
    run: echo "$(version) $(helper) ${PYTHONPATH-}${CONDA_PREFIX-}$(command -v own || :)" > "$out/v"
  asks: {env: [PYTHONPATH], run: echo "$PYTHONPATH" > "$out/v"}
"#,
    );
    add_program(&project, "../system/helper", "system");
    for name in ["version", "helper", "own"] {
        add_program(&project, &format!("../venv/bin/{name}"), "leaked");
    }
    project.write("../venv/pyvenv.cfg", "");
    project.prefer(&["venv/bin", "tools", "system"]);
    for name in ["VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "UV_NO_EDITABLE"] {
        project.set_env(name, "/theirs");
    }
    let first = project.run("");
    assert_eq!([first.read("a", "v"), first.read("asks", "v")], ["one system \n", "/theirs\n"]);
    assert!(!project.marks("builds")[0].contains("theirs"));

    project.prefer(&["tools", "system"]);
    project.set_env("PYTHONPATH", "/other");
    assert_eq!(project.run("").ran(), ["asks"]);

    // A program that the environment does not have is watched as ever.
    if cfg!(target_os = "linux") {
        add_program(&project, "../newer/helper", "newer");
        project.prefer(&["venv/bin", "newer", "tools", "system"]);
        assert!(project.run("").reason("a").starts_with("program helper changed"));
    }
}

#[test]
fn a_package_that_is_copied_or_compiled_is_built_again_after_an_edit() {
    for (source, edited) in
        [("directory = 'mine'", "mine/mine/data.json"), ("editable = 'mine'", "mine/fast.c")]
    {
        let project = uv_project(VERSION)
            .with("uv.lock", &lock_with(source))
            .with("mine/setup.py", "")
            .with("mine/mine/__init__.py", "")
            .with(edited, "1");
        project.run("");
        project.write("mine/build/lib/mine/__init__.py", "");
        project.write("mine/notes.md", "");
        assert_eq!(project.run("").ran(), NOTHING);
        project.write(edited, "2");
        assert!(project.run("").reason("a").starts_with("the environment's package mine changed"));
        assert!(project.marks("builds")[1].contains("--no-editable --reinstall-package=mine"));
    }
}

#[test]
fn a_job_that_is_not_watched_depends_on_all_of_an_editable_package() {
    let project = uv_project(&VERSION.replace("{run:", "{watch: false, run:"))
        .with("uv.lock", &lock_with("editable = '.'"))
        .with("src/mine/model.py", "1");
    project.run("");
    assert_eq!(project.run("").ran(), NOTHING);
    project.write("src/mine/model.py", "2");
    assert_eq!(project.run("").reason("a"), "file src/mine/model.py changed");
    assert_eq!(project.marks("builds").len(), 1);
}
