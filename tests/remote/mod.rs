//! The remote cache. Most tests use a folder; those in `s3` use a real server on loopback.

mod damage;
mod pushing;
mod s3;
mod secrets;
mod sharing;

use crate::project::{Output, Project, tree};
use std::{collections::BTreeMap, fs, path::PathBuf};

/// `data` and `model` are too large to be enclosed in their manifests.
const CHAIN: &str = r#"
params: {title: one, rows: 20000}
stages:
  data:
    run: echo making data; seq $rows > "$out/data.txt"
  model:
    inputs: {data: data}
    run: |
      mkdir -p "$out/deep/empty"
      tac "$data/data.txt" > "$out/deep/model.txt"
      echo 'echo hello' > "$out/tool"; chmod +x "$out/tool"
      echo '{"loss": 3}' > "$out/metrics.json"
  report:
    inputs: {model: model}
    publish: true
    run: (echo $title; head -n 1 "$model/deep/model.txt") > "$out/report.txt"
"#;

/// A folder that projects share through their site files.
struct Shared(tempfile::TempDir);

impl Shared {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn project(&self, yaml: &str) -> Project {
        Project::new(yaml).with("site.yaml", &format!("remote: {}", self.0.path().display()))
    }

    /// A project that has run and pushed.
    fn filled_by(&self, yaml: &str) -> Project {
        let project = self.project(yaml);
        project.run("");
        push(&project, "").exits(0);
        project
    }

    fn objects(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        tree(self.0.path()).into_iter().map(|(path, it)| (self.0.path().join(path), it)).collect()
    }

    /// The one object whose content has this text.
    #[track_caller]
    fn object_with(&self, text: &str) -> PathBuf {
        let mut objects = self.objects();
        objects.retain(|_, bytes| String::from_utf8_lossy(bytes).contains(text));
        assert_eq!(objects.len(), 1);
        objects.into_keys().next().unwrap()
    }

    /// Changes one byte of the object whose content has this text, and gives its name.
    fn spoil(&self, text: &str) -> String {
        let object = self.object_with(text);
        let mut bytes = fs::read(&object).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(&object, bytes).unwrap();
        object.file_name().unwrap().to_str().unwrap().into()
    }
}

/// In `data.txt` alone, and in `model.txt` alone.
const IN_DATA: &str = "\n100\n101\n";
const IN_MODEL: &str = "\n101\n100\n";

fn push(project: &Project, options: &str) -> Output {
    project.sh(&format!("pipe cache push p.yaml --json {options}"))
}

fn pull(project: &Project, options: &str) -> Output {
    project.sh(&format!("pipe cache pull p.yaml --json {options}"))
}

/// The jobs whose results are only on the remote.
fn left(output: &Output) -> Vec<String> {
    output.jobs().into_iter().filter(|it| it.1["remote"] == true).map(|it| it.0).collect()
}

/// Whether any file in the project has this text.
fn holds(project: &Project, text: &str) -> bool {
    tree(&project.root).values().any(|bytes| String::from_utf8_lossy(bytes).contains(text))
}
