//! Real micromamba, and real uv and Apptainer from the folder `PIPE_ENVIRONMENTS` that
//! `.ci/install-environments` fills. The tests of Apptainer need root, and work as `daemon`.

use crate::project::{NOTHING, Output, PIPE, Project};
use std::{fs, path::PathBuf};

fn tools() -> PathBuf {
    std::env::var("PIPE_ENVIRONMENTS").unwrap().into()
}

fn project(yaml: &str) -> Project {
    let mut project = Project::new(yaml);
    project.prefer(&[tools().join("bin").to_str().unwrap()]);
    project
}

/// Moves the project, and leaves it with results but no environment, as a remote cache would.
fn move_without_environments(project: &mut Project) {
    let moved = project.outside.join("elsewhere");
    fs::rename(&project.root, &moved).unwrap();
    project.root = moved;
    project.sh("rm -r cache/v1/environments").exits(0);
    project.set_env("HOME", project.outside.join("another user").to_str().unwrap());
}

fn pyproject(dependencies: &str) -> String {
    format!(
        "[project]\nname = 'mine'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = [{dependencies}]\n\
         [build-system]\nrequires = ['uv_build']\nbuild-backend = 'uv_build'\n"
    )
}

#[test]
#[ignore = "needs uv in PIPE_ENVIRONMENTS, and PyPI"]
fn a_stage_runs_in_a_uv_environment() {
    let mut project = project(
        r#"
environment: {uv: .}
stages:
  a: {run: python fit.py > "$out/v"}
  b: {run: uv run python -c 'import six; print(six.__version__)' > "$out/v"}
"#,
    )
    .with("fit.py", "import json, mine, six, ssl\nprint(six.__version__, mine.VALUE)")
    .with("src/mine/__init__.py", "VALUE = 1")
    .with("../theirs/six.py", "__version__ = 'leaked'")
    .with("pyproject.toml", &pyproject("'six==1.16.0'"));
    project.set_env("PYTHONPATH", project.outside.join("theirs").to_str().unwrap());
    // So that `uv run` finds uv, which a job would not in the conda environment of the tools.
    project.sh(&format!("mkdir ../bin; ln -s {:?} ../bin", tools().join("bin/uv"))).exits(0);
    project.prefer(&["bin"]);
    project.sh("uv lock").exits(0);
    let (lock, first) = (project.read("uv.lock"), project.run(""));
    assert_eq!([first.read("a", "v"), first.read("b", "v")], ["1.16.0 1\n", "1.16.0\n"]);
    assert!(!project.has(".venv"));

    project.write("src/mine/unused.py", "");
    project.write("src/notes.md", "");
    assert_eq!(project.run("").ran(), NOTHING);
    project.write("src/mine/__init__.py", "VALUE = 22");
    let edited = project.run("");
    assert_eq!(edited.reason("a"), "file src/mine/__init__.py changed");
    assert_eq!((edited.ran().len(), edited.read("a", "v")), (1, "1.16.0 22\n".into()));

    project.write("pyproject.toml", &pyproject("'six==1.17.0'"));
    project.fail("").says("uv.lock does not match pyproject.toml");
    assert_eq!(project.read("uv.lock"), lock);
    project.sh("uv lock").exits(0);
    let upgraded = project.run("");
    assert!(upgraded.reason("a").contains("the environment's uv.lock changed"));
    assert_eq!(upgraded.read("a", "v"), "1.17.0 22\n");

    project.write("pyproject.toml", &pyproject("'six==1.16.0'"));
    project.write("uv.lock", &lock);
    move_without_environments(&mut project);
    assert_eq!(project.plan("a").with_status("cached"), ["a"]);
}

#[test]
#[ignore = "needs uv in PIPE_ENVIRONMENTS, PyPI and a C compiler"]
fn an_edit_to_a_compiled_package_is_never_missed() {
    let source = |value: u32| format!("int value(void) {{ return {value}; }}");
    let project = project(
        r#"
environment: {uv: .}
stages:
  a:
    run: python -c 'import ctypes, importlib.util as it; print(ctypes.CDLL(it.find_spec("fast").origin).value())' > "$out/v"
"#,
    )
    .with("pyproject.toml", &pyproject("").replace("['uv_build']", "['setuptools']").replace("uv_build", "setuptools.build_meta"))
    .with("setup.py", "from setuptools import *\nsetup(packages=[], ext_modules=[Extension('fast', ['fast.c'])])");
    project.write("fast.c", &source(1));
    project.sh("uv lock").exits(0);
    assert_eq!(project.run("").read("a", "v"), "1\n");
    project.write("fast.c", &source(2));
    assert_eq!(project.run("").read("a", "v"), "2\n");
    project.write("fast.c", &source(1));
    assert_eq!(project.run("").ran(), NOTHING);
    assert_eq!(project.run("--force a").read("a", "v"), "1\n");
}

#[test]
#[ignore = "needs micromamba and conda-forge"]
fn a_stage_runs_in_a_conda_environment() {
    let file = |version: &str| {
        format!(
            "channels: [conda-forge]\ndependencies: [python=3.11, six={version}, libxml2]\nvariables: {{OWN: set}}\n"
        )
    };
    let mut project = Project::new(
        r#"
environment: {conda: environment.yml}
stages:
  a:
    run: |
      python -c 'import six; print(six.__version__)' > "$out/v"
      echo "${XML_CATALOG_FILES:+activated} ${OWN-}" > "$out/variables"
"#,
    )
    .with("environment.yml", &file("1.16"));
    let first = project.run("");
    assert_eq!(
        [first.read("a", "v"), first.read("a", "variables")],
        ["1.16.0\n", "activated set\n"]
    );
    let export =
        "micromamba env export --explicit --md5 --prefix \"$PWD\"/cache/v1/environments/*/env";
    project.sh(&format!("{export} > conda.lock")).exits(0);

    project.write("environment.yml", &file("1.17"));
    let second = project.run("");
    assert!(second.reason("a").starts_with("the environment's environment.yml changed"));
    assert_eq!(second.read("a", "v"), "1.17.0\n");

    project.edit("environment.yml", "conda.lock");
    assert_eq!(project.run("").read("a", "v"), "1.16.0\n");
    move_without_environments(&mut project);
    assert_eq!(project.run("").ran(), NOTHING);
}

/// Runs a command as `daemon`, who is first given the project.
fn as_user(project: &Project, command: &str) -> Output {
    let (home, clusters) =
        (project.outside.display(), std::env::var("PIPE_CLUSTERS").unwrap_or_default());
    // The checkout may be out of that user's reach.
    project.sh(&format!(
        "[ -e ../bin ] || install -D {PIPE} ../bin/pipe; chown -R daemon: ..
         exec setpriv --reuid daemon --regid daemon --clear-groups env -i HOME={home} SECRET='a \"b\"' \
         PATH={home}/bin:{}/bin:{clusters}/htcondor/bin:/usr/bin:/bin \
         SLURM_CONF={clusters}/slurm/slurm.conf {command}",
        tools().display()
    ))
}

/// Makes `image.sif` from this machine's bash and a few programs. Its `/version` holds `version`.
fn make_image(project: &Project, version: &str) {
    let script = format!(
        r#"set -e; mkdir -p ../root/{{bin,etc}}; cd ../root
        for it in bash cat touch sleep; do
          cp "$(type -P $it)" bin; ldd bin/$it | grep -o '/[^ ]*' | xargs cp --parents -t .
        done
        ln -sf bash bin/sh; echo {version} > version; echo 'export seed=lost' > ../environment
        install -D ../environment .singularity.d/env/91-own.sh"#
    );
    project.sh(&script).exits(0);
    as_user(project, "apptainer build --force image.sif ../root").exits(0);
}

#[test]
#[ignore = "needs Apptainer in PIPE_ENVIRONMENTS, and root"]
fn a_stage_runs_in_an_apptainer_image() {
    let mut project =
        project("").with("small", "small").with("undeclared", "").with("../a,b", "absolute");
    let yaml = r#"
environment: {container: image.sif}
stages:
  first: {environment: null, matrix: {n: [1, 2]}, run: echo "$n" > "$out/n"}
  a:
    inputs: {all: first}
    gather: all
    files: [small, large, "OUTSIDE/a,b"]
    with: {seed: "7\n$$(x)"}
    env: [SECRET]
    run: |
      if [ ! -e "$checkpoint/tried" ]; then touch "$checkpoint/tried"; false; fi
      echo $(cat /version "$all"/*/n small 'OUTSIDE/a,b') "$seed $SECRET $cores" > "$out/v"
      [ -s large ]; touch /tmp/own; echo edited > small
      for it in large 'OUTSIDE/a,b'; do if echo > "$it"; then exit 9; fi; done
      [ ! -e 'OUTSIDE/my project/undeclared' ]
"#;
    project.write("p.yaml", &yaml.replace("OUTSIDE", project.outside.to_str().unwrap()));
    project.sh("truncate -s 300M large").exits(0);
    make_image(&project, "one");
    let run =
        |project: &Project, options| as_user(project, &format!("pipe run p.yaml --json {options}"));
    run(&project, "").exits(1).says("exit status 1 at line 1");
    let first = run(&project, "").exits(0);
    assert_eq!(first.read("a", "v"), "one 1 2 smallabsolute 7\n$(x) a \"b\" 1\n");
    assert_eq!([project.read("small"), project.read("../a,b")], ["small", "absolute"]);
    assert_eq!(as_user(&project, "pipe shell p.yaml a -- cat /version").exits(0).stdout, "one\n");

    make_image(&project, "two");
    let second = run(&project, "--set stages.a.retries=1").exits(0);
    assert!(second.reason("a").starts_with("the environment's image.sif changed"));
    assert!(second.read("a", "v").starts_with("two "));
    move_without_environments(&mut project);
    assert_eq!(run(&project, "").exits(0).ran(), NOTHING);
}

#[test]
#[ignore = "needs Apptainer in PIPE_ENVIRONMENTS, and root"]
fn a_definition_is_built_and_its_job_can_be_stopped() {
    let project = project(
        r#"
environment: {container: a.def}
stages:
  a: {run: cat /version /extra > "$out/v"}
  slow: {timeout: 3, run: sleep 600}
"#,
    )
    .with("a.def", "Bootstrap: localimage\nFrom: image.sif\n%files\n  extra /extra\n")
    .with("extra", "more\n");
    make_image(&project, "one");
    let run = as_user(&project, "pipe run p.yaml --json --keep-going").exits(1);
    assert_eq!(run.says("timed out").read("a", "v"), "one\nmore\n");
}

#[test]
#[ignore = "needs uv and Apptainer in PIPE_ENVIRONMENTS, and Slurm in PIPE_CLUSTERS"]
fn slurms_nodes_use_the_environments_in_the_cache() {
    nodes_use_the_environments_in_the_cache("--executor slurm");
}

#[test]
#[ignore = "needs uv and Apptainer in PIPE_ENVIRONMENTS, and HTCondor in PIPE_CLUSTERS"]
fn htcondors_nodes_use_the_environments_in_a_shared_cache() {
    nodes_use_the_environments_in_the_cache("--executor htcondor");
}

#[test]
#[ignore = "needs Apptainer in PIPE_ENVIRONMENTS, and HTCondor in PIPE_CLUSTERS"]
fn an_image_travels_to_a_node_that_cannot_see_the_cache() {
    let hidden = PathBuf::from(std::env::var("PIPE_CLUSTERS").unwrap()).join("htcondor/hidden");
    let yaml = r#"
environment: {container: image.sif}
stages:
  first: {environment: null, local: true, run: echo input > "$out/v"}
  a: {inputs: {first: first}, files: [own], run: cat /version own "$first/v" > "$out/v"}
"#;
    let project =
        Project::within(&hidden, yaml).with("site.yaml", "poll: 1s\n").with("own", "own\n");
    make_image(&project, "one");
    let run = as_user(&project, "pipe run p.yaml --json --executor htcondor").exits(0);
    assert_eq!(run.read("a", "v"), "one\nown\ninput\n");
    assert_eq!(as_user(&project, "pipe run p.yaml --json").exits(0).ran(), NOTHING);
}

fn nodes_use_the_environments_in_the_cache(executor: &str) {
    let project = project(
        r#"
stages:
  a:
    environment: {uv: .}
    matrix: {n: [1, 2]}
    run: python -c 'import mine; print(mine.VALUE)' > "$out/v"
  b:
    environment: {container: image.sif}
    inputs: {values: a}
    gather: all
    run: cat /version "$values"/*/v > "$out/v"
"#,
    )
    .with("site.yaml", "poll: 1s\nfile_wait: 1s\nshared_file_system: true\n")
    .with("pyproject.toml", &pyproject(""))
    .with("src/mine/__init__.py", "VALUE = 1");
    make_image(&project, "one");
    as_user(&project, "uv lock --offline").exits(0);
    let run = |options| as_user(&project, &format!("pipe run p.yaml --json {options}")).exits(0);
    let first = run(executor);
    assert_eq!(first.read("b", "v"), "one\n1\n1\n");
    assert_eq!(first.stderr.matches("built the environment").count(), 2);
    project.sh("rm -r cache/v1/environments").exits(0);
    assert_eq!(run("").ran(), NOTHING);
    project.write("src/mine/__init__.py", "VALUE = 22");
    assert_eq!(run(executor).read("b", "v"), "one\n22\n22\n");
}
