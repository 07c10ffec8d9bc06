//! Real Python environments, filled by pip and uv from wheels that the tests make.

use super::job;
use crate::project::Project;

/// Writes `wheels/NAME-VERSION-py3-none-any.whl`, whose module has the version as `VALUE`.
const MAKE_WHEEL: &str = r#"
import sys, zipfile
name, module, version = sys.argv[1:]
info = f"{name}-{version}.dist-info"
files = {
    f"{module}/__init__.py": f"VALUE = {version!r}\n",
    f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
    f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    f"{info}/entry_points.txt": f"[plugins]\n{name}{version} = {module}\n",
}
with zipfile.ZipFile(f"wheels/{name}-{version}-py3-none-any.whl", "w") as wheel:
    for path, text in files.items():
        wheel.writestr(path, text)
    wheel.writestr(f"{info}/RECORD", "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"]))
"#;

/// A build backend that needs no other package, for `pip install -e`.
const BACKEND: &str = r#"
import os, zipfile
def build_editable(folder, config_settings=None, metadata_directory=None):
    name = os.path.basename(os.getcwd())
    info, file = f"{name}-1.dist-info", f"{name}-1-py3-none-any.whl"
    with zipfile.ZipFile(f"{folder}/{file}", "w") as wheel:
        wheel.writestr(f"{name}.pth", os.path.abspath("src"))
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
    return file
"#;

/// It looks for plugins, as torch does, which reads something of every installed package.
const PRINT_VALUE: &str =
    "-c 'import importlib.metadata, used; importlib.metadata.entry_points(); print(used.VALUE)'";

/// With the wheels `my_library` (whose module is `used`) and `unrelated`, in versions 1 and 2.
fn with_wheels(command: &str) -> Project {
    let project = job(command).with("../make_wheel.py", MAKE_WHEEL);
    project.does(
        "cd ..; mkdir wheels; for version in 1 2; do
           python3 make_wheel.py my_library used $version; python3 make_wheel.py unrelated other $version
         done",
    );
    project
}

impl Project {
    /// Activates a venv beside the project, and makes it if it is new.
    fn activate(&mut self, venv: &str) -> &Self {
        self.does(&format!("[ -e '../{venv}' ] || python3 -m venv '../{venv}'"));
        self.prefer(&[&format!("{venv}/bin")]);
        self.set_env("VIRTUAL_ENV", self.outside.join(venv).to_str().unwrap());
        self
    }

    #[track_caller]
    fn pip(&self, words: &str) -> &Self {
        self.does(&format!("PIP_NO_INDEX=1 PIP_FIND_LINKS=../wheels python -m pip --quiet {words}"))
    }

    fn write_source_package(&self, name: &str, module: &str) -> &Self {
        let system =
            "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
        self.write(&format!("../{name}/pyproject.toml"), system);
        self.write(&format!("../{name}/backend.py"), BACKEND);
        self.write(&format!("../{name}/src/{module}/__init__.py"), "from .core import VALUE\n");
        self.write(&format!("../{name}/src/{module}/core.py"), "VALUE = 'first'\n");
        self
    }
}

#[test]
#[ignore = "needs python3 with venv"]
fn an_upgrade_reruns_only_the_jobs_that_import_the_package() {
    let mut project = with_wheels(&format!("python {PRINT_VALUE}"));
    project.activate("venv").pip("install my_library==1").reruns("1");
    project.pip("install unrelated==1").is_cached("1");
    assert_eq!(
        project.pip("install -U my_library").reruns("2"),
        "package my-library changed: 1 → 2"
    );
    assert!(project.sh("pipe diff p.yaml").stdout.contains("package my-library changed: 1 → 2"));
    project.pip("install -U unrelated").is_cached("2");
    project.pip("uninstall -y unrelated").is_cached("2");
    project.pip("install my_library==1").is_cached("1");
    project.does("find ../venv -name '*.pyc' -delete").is_cached("1");
}

#[test]
#[ignore = "needs python3 with venv"]
fn another_venv_reruns_and_going_back_runs_nothing() {
    let mut project = with_wheels(&format!("python {PRINT_VALUE}"));
    project.activate("old").pip("install my_library==1").reruns("1");
    let reason = project.activate("new").pip("install my_library==2").reruns("2");
    assert_eq!(reason, "program python changed: ../old/bin/python → ../new/bin/python");
    assert!(project.sh("pipe diff p.yaml").stdout.contains("package my-library changed: 1 → 2"));
    project.activate("old").is_cached("1");
}

#[test]
#[ignore = "needs python3 with venv"]
fn a_result_accepted_for_another_venv_follows_that_venvs_packages() {
    let mut project = with_wheels(&format!("python {PRINT_VALUE}"));
    project.activate("old").pip("install my_library==1").reruns("1");
    project.activate("new").pip("install my_library==1").run("--accept a").says("1 accepted");
    assert_eq!(
        project.pip("install -U my_library").reruns("2"),
        "package my-library changed: 1 → 2"
    );
}

#[test]
#[ignore = "needs python3 with venv"]
fn an_edit_to_an_editable_install_reruns_though_only_its_bytecode_was_opened() {
    let mut project = with_wheels(&format!("python {PRINT_VALUE}"));
    project.write_source_package("mine", "used").write_source_package("theirs", "other");
    project.activate("venv").pip("install -e ../mine -e ../theirs");
    project.does("python -m compileall -q ../mine/src").reruns("first");
    project.does("touch ../mine/src/used/new.py ../mine/src/notes.txt").is_cached("first");
    project.pip("uninstall -y theirs").is_cached("first");
    let reason = project.does("echo 'VALUE = 2' > ../mine/src/used/core.py").reruns("2");
    assert_eq!(reason, "file ../mine/src/used/core.py changed");
    // Python by itself would take the old bytecode, as the size and the time are the same.
    let edit =
        "touch -r core.py ../old; echo 'VALUE = 3' > core.py; touch -r ../old core.py; rm ../old";
    project.does(&format!("cd ../mine/src/used; {edit}")).reruns("3");
    // An installed package comes before an editable one.
    project.pip("install my_library==1").reruns("1");
}

#[test]
#[ignore = "needs python3 with venv"]
fn pythonpath_counts_by_the_modules_that_it_finds() {
    let mut project = with_wheels(&format!("python {PRINT_VALUE}"));
    project.activate("venv").pip("install my_library==1").reruns("1");
    project.does(
        "cd ..; mkdir a b idle; echo 'VALUE = \"a\"' > a/used.py; echo 'VALUE = \"b\"' > b/used.py",
    );
    let outside = project.outside.clone();
    let set = |project: &mut Project, folders: &[&str]| {
        let path = std::env::join_paths(folders.iter().map(|it| outside.join(it))).unwrap();
        project.set_env("PYTHONPATH", path.to_str().unwrap());
    };
    set(&mut project, &["idle"]);
    project.is_cached("1");
    set(&mut project, &["idle", "a"]);
    assert_eq!(project.reruns("a"), "module used on PYTHONPATH changed: none → ../a/used.py");
    set(&mut project, &["b", "a"]);
    project.reruns("b");
    set(&mut project, &["a", "b"]);
    project.does("touch ../a/unused.py; rmdir ../idle").is_cached("a");
}

#[test]
#[ignore = "needs python3"]
fn a_scripts_own_folder_counts_by_its_data_and_not_by_its_other_files() {
    let project = job(r#"python3 "$data/sum.py""#).with("../data/a.csv", "1").with(
        "../data/sum.py",
        "import pathlib\nprint(sum(int(it.read_text()) for it in pathlib.Path(__file__).parent.glob('*.csv')))",
    );
    project.reruns("1");
    project.does("touch ../data/other.py ../data/notes.md").is_cached("1");
    project.does("echo 2 > ../data/b.csv").reruns("3");
}

#[test]
#[ignore = "needs python3 and uv"]
fn uv_add_reruns_a_job_of_uv_run_and_the_project_can_move() {
    let mut project = with_wheels(&format!("uv run --offline python {PRINT_VALUE}"));
    let wheels = project.outside.join("wheels");
    let settings = format!(
        "[tool.uv]\nno-index = true\nfind-links = [{wheels:?}]\ncache-dir = {:?}\n",
        project.outside.join(".cache/uv")
    );
    project.write(
        "pyproject.toml",
        &format!("[project]\nname = 'study'\nversion = '0'\nrequires-python = '>=3'\n{settings}"),
    );
    project.does("uv add --no-config --frozen my_library==1");
    let home = project.outside.display().to_string();
    project.set_env("XDG_CACHE_HOME", &format!("{home}/.cache"));
    // The job itself makes `.venv` and `uv.lock`.
    project.reruns("1");
    let reason = project.does("uv add my_library==2").reruns("2");
    assert!(reason.starts_with("package my-library changed: 1 → 2; "), "{reason}");
    project.does("rm -r ../.cache; cd ..; mv 'my project' elsewhere");
    project.root = project.outside.join("elsewhere");
    project.is_cached("2");
}

#[test]
#[ignore = "needs python3"]
fn a_pattern_counts_in_and_above_the_folder_of_a_script() {
    let globs = ["glob.glob(f'{top}/{pattern}')", "top.glob(pattern)"];
    for (script, pattern, first, second) in [
        ("code/sum.py", "*/x.csv", "s1/x.csv", "s2/x.csv"),
        ("sum.py", "*/x.csv", "s1/x.csv", "s2/x.csv"),
        ("sum.py", "*.yaml", "a.yaml", "b.yaml"),
    ] {
        for glob in globs {
            let text = format!(
                "import glob, pathlib, sys\ntop, pattern = pathlib.Path(sys.argv[1]), sys.argv[2]\n\
                 print(sum(int(open(it).read()) for it in {glob}))"
            );
            let project = job(&format!(r#"python3 "$data/{script}" "$data" '{pattern}'"#))
                .with(&format!("../data/{script}"), &text)
                .with(&format!("../data/{first}"), "1");
            project.reruns("1");
            project.with(&format!("../data/{second}"), "2").reruns("3");
        }
    }
}

#[test]
#[ignore = "needs python3"]
fn files_that_a_script_opens_by_name_do_not_make_their_neighbours_count() {
    let text = "import json, sys\nprint(*(open(f'{sys.path[0]}/{it}').read() for it in ['a.yaml', 's1/x']))";
    let project = job(r#"python3 "$data/read.py""#).with("../data/read.py", text);
    project.does("cd ../data; mkdir s1 s2; printf 1 | tee a.yaml b.yaml s1/x").reruns("1 1");
    project.does("cd ../data; mkdir s3; touch c.yaml notes").is_cached("1 1");
}
