//! Conda's files, tools and activation.

use super::{project, without_tools};

const PIPELINE: &str = r#"
environment: {conda: environment.yml}
stages:
  a:
    matrix: {seed: [7]}
    run: echo "$(version) $FROM_FILE $FROM_SCRIPT $seed $OMP_NUM_THREADS $#" > "$out/v"
"#;

#[test]
fn it_is_activated_and_the_jobs_own_variables_win() {
    let project = project(PIPELINE).with("environment.yml", "# one\ndependencies: []\n");
    assert_eq!(project.run("").read("a[seed=7]", "v"), "one set set 7 1 0\n");
    project.write("environment.yml", "# two\ndependencies: []\n");
    let reason = project.run("").reason("a[seed=7]");
    assert!(reason.starts_with("the environment's environment.yml changed"), "{reason}");
    assert_eq!(project.marks("builds"), ["micromamba env create"; 2]);
}

#[test]
fn an_explicit_lock_is_installed_by_whichever_tool_is_there() {
    let project = project(&PIPELINE.replace("environment.yml", "conda.lock"));
    project.write("conda.lock", "numpy\n");
    project.sh("pipe plan p.yaml").exits(2).says("a lock with the line `@EXPLICIT`");
    project.write("conda.lock", "# one\n@EXPLICIT\n");
    let missing = project.sh(&format!("{} run p.yaml", without_tools())).exits(1);
    missing.says("it needs `micromamba` or `mamba` or `conda` on PATH");
    let path = format!("../tools:{}/tests/bin:/usr/bin:/bin", env!("CARGO_MANIFEST_DIR"));
    let run =
        format!("PATH={path} CONDA_EXE=$PWD/conda MAMBA_EXE= {} run p.yaml", crate::project::PIPE);
    project.sh(&format!("cp ../tools/micromamba conda; {run}")).exits(0);
    assert_eq!(project.marks("builds"), ["conda create"]);
}

#[test]
fn what_the_file_has_pip_install_from_this_machine_is_in_the_key() {
    let file =
        "dependencies:\n- pip:\n  - -r lists/a.txt\n  - ./copied[extra]\n  - -e linked\n  - six\n";
    let project = project(PIPELINE)
        .with("environment.yml", file)
        .with("lists/a.txt", "-c b.txt # more\n-r a.txt\ngit+https://example.org/a.git\n")
        .with("lists/b.txt", "")
        .with("copied/a.py", "")
        .with("linked/setup.py", "");
    project.run("");
    for (path, name) in [("lists/b.txt", "lists/b.txt"), ("copied/a.py", "package copied")] {
        project.write(path, "# edited");
        let reason = project.run("").reason("a[seed=7]");
        assert!(reason.starts_with(&format!("the environment's {name} changed")), "{reason}");
    }
    project.write("linked/fast.c", "");
    project.sh("pipe plan p.yaml").exits(2).says("`-e linked` compiles code");
}
