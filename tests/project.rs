//! A project in a temporary folder, and `pipe` run in it.
//!
//! Jobs and tests meet through `bin/mark` and `bin/hold`, so no test depends on timing.

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::Value;
use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};
use tempfile::{NamedTempFile, TempDir};

pub const PIPE: &str = env!("CARGO_BIN_EXE_pipe");
pub const NOTHING: [&str; 0] = [];

pub struct Project {
    pub root: PathBuf,
    /// For what lies outside the project.
    pub outside: PathBuf,
    env: BTreeMap<String, String>,
    _folder: TempDir,
}

impl Project {
    /// With `yaml` as its `p.yaml`.
    pub fn new(yaml: &str) -> Self {
        Self::within(&std::env::temp_dir(), yaml)
    }

    pub fn within(parent: &Path, yaml: &str) -> Self {
        let folder = tempfile::tempdir_in(parent).unwrap();
        let outside = folder.path().canonicalize().unwrap();
        fs::create_dir(outside.join("marks")).unwrap();
        let project = Self {
            root: outside.join("my project"),
            outside,
            env: BTreeMap::new(),
            _folder: folder,
        };
        project.write("p.yaml", yaml);
        project
    }

    pub fn with(self, path: &str, text: &str) -> Self {
        self.write(path, text);
        self
    }

    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.insert(name.into(), value.into());
    }

    /// Puts folders beside the project before the rest of `PATH`.
    pub fn prefer(&mut self, folders: &[&str]) {
        let usual =
            self.bash("").get_envs().find(|it| it.0 == "PATH").unwrap().1.unwrap().to_owned();
        let usual = std::env::split_paths(&usual).filter(|it| !it.starts_with(&self.outside));
        let all = folders.iter().map(|it| self.outside.join(it)).chain(usual);
        let path = std::env::join_paths(all).unwrap();
        self.set_env("PATH", path.to_str().unwrap());
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn has(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    pub fn edit(&self, old: &str, new: &str) {
        let yaml = self.read("p.yaml");
        assert!(yaml.contains(old), "the pipeline has no `{old}`");
        self.write("p.yaml", &yaml.replace(old, new));
    }

    /// A bash script with `pipe` on its PATH.
    pub fn bash(&self, script: &str) -> Command {
        let ours = [
            Path::new(PIPE).parent().unwrap(),
            &Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/bin"),
        ]
        .map(PathBuf::from);
        let path = std::env::var_os("PATH").unwrap();
        let mut command = Command::new("bash");
        command.args(["-c", script]).current_dir(&self.root).env_remove("CLICOLOR_FORCE");
        command.env(
            "PATH",
            std::env::join_paths(ours.into_iter().chain(std::env::split_paths(&path))).unwrap(),
        );
        command.env("CUDA_VISIBLE_DEVICES", "");
        command.env("TMPDIR", self.outside.join("marks")).envs(&self.env);
        command
    }

    pub fn start(&self, script: &str) -> Running {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new_in(&self.outside).unwrap());
        let mut command = self.bash(script);
        command
            .stdin(Stdio::null())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap());
        Running { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub fn sh(&self, script: &str) -> Output {
        self.start(script).finish()
    }

    /// Starts `pipe run p.yaml --json`.
    pub fn spawn(&self, options: &str) -> Running {
        self.start(&format!("exec pipe run p.yaml --json {options}"))
    }

    /// A run that must succeed.
    #[track_caller]
    pub fn run(&self, options: &str) -> Output {
        self.spawn(options).finish().exits(0)
    }

    /// A run in which a job must fail.
    #[track_caller]
    pub fn fail(&self, options: &str) -> Output {
        self.spawn(options).finish().exits(1)
    }

    #[track_caller]
    pub fn plan(&self, options: &str) -> Output {
        self.sh(&format!("pipe plan p.yaml --json {options}")).exits(0)
    }

    /// What jobs have left with `mark` or `hold`.
    pub fn marks(&self, name: &str) -> Vec<String> {
        let text = fs::read_to_string(self.outside.join("marks").join(name)).unwrap_or_default();
        text.lines().map(String::from).collect()
    }

    #[track_caller]
    pub fn await_marks(&self, name: &str, count: usize) -> Vec<String> {
        until(|| self.marks(name).len() >= count);
        self.marks(name)
    }

    pub fn release(&self, name: &str) {
        File::create(self.outside.join(format!("marks/{name}.released"))).unwrap();
    }
}

pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into()
    }

    #[track_caller]
    pub fn await_stderr(&self, text: &str) {
        until(|| self.stderr().contains(text));
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn finish(mut self) -> Output {
        until(|| self.has_ended());
        let code = self.child.wait().unwrap().code();
        Output { code, stdout: fs::read_to_string(&self.stdout).unwrap(), stderr: self.stderr() }
    }

    /// `kill -9`.
    pub fn kill(self) {
        drop(self);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no `{text}` in:\n{}", self.stderr);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    /// By names such as `train[seed=0]`.
    pub fn jobs(&self) -> BTreeMap<String, Value> {
        let name = |job: &Value| {
            let axes = job["axes"].as_object().unwrap().iter();
            let axes: Vec<_> =
                axes.map(|(axis, label)| format!("{axis}={}", label.as_str().unwrap())).collect();
            let stage = job["stage"].as_str().unwrap();
            if axes.is_empty() { stage.into() } else { format!("{stage}[{}]", axes.join(",")) }
        };
        self.json()["jobs"].as_array().unwrap().iter().map(|job| (name(job), job.clone())).collect()
    }

    /// The names of the jobs with a status, sorted.
    pub fn with_status(&self, status: &str) -> Vec<String> {
        self.jobs()
            .into_iter()
            .filter(|(_, job)| job["status"] == status)
            .map(|(name, _)| name)
            .collect()
    }

    pub fn ran(&self) -> Vec<String> {
        self.with_status("ran")
    }

    #[track_caller]
    pub fn field(&self, job: &str, name: &str) -> String {
        self.jobs()[job][name]
            .as_str()
            .unwrap_or_else(|| panic!("{job} has no {name}: {self:?}"))
            .into()
    }

    #[track_caller]
    pub fn reason(&self, job: &str) -> String {
        self.field(job, "reason")
    }

    /// The path of a file in a job's output.
    #[track_caller]
    pub fn path(&self, job: &str, file: &str) -> PathBuf {
        Path::new(&self.field(job, "path")).join(file)
    }

    #[track_caller]
    pub fn read(&self, job: &str, file: &str) -> String {
        fs::read_to_string(self.path(job, file)).unwrap()
    }
}

/// Waits for something that is bound to happen. The limit only turns a hang into a failure.
#[track_caller]
pub fn until(mut happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !happened() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// A zombie counts as dead: in a container, nobody may reap it.
pub fn is_dead(pid: &str) -> bool {
    test_kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap()).is_err()
        || fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "))
}

pub fn append(path: &Path, text: &str) {
    File::options().append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

/// Every file below a folder, with its content.
pub fn tree(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = walkdir::WalkDir::new(folder)
        .into_iter()
        .map(Result::unwrap)
        .filter(|it| !it.file_type().is_dir());
    files
        .map(|it| (it.path().strip_prefix(folder).unwrap().into(), fs::read(it.path()).unwrap()))
        .collect()
}
