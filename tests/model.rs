//! Random edits, kills, damage and `gc` calls on random pipelines. The edits are to the pipeline,
//! to declared and undeclared files, and to `PATH`. After each, the results must be those of a run
//! from an empty cache, and the user's files as they were. `PIPE_MODEL_SEEDS` asks for more pipelines.

use crate::project::{NOTHING, Project, append, tree, until};
use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use rustix::process::Signal;
use serde_json::{Map, Value, json};
use std::{collections::BTreeMap, fs, path::PathBuf};

const STAGES: usize = 5;
const STEPS: usize = 12;
/// Folders beside the project. The first two have a `tool` from the start.
const PATH_FOLDERS: [&str; 3] = ["bin0", "bin1", "bin2"];

/// Few values of everything, so that earlier states come back and jobs come to share keys.
struct Model {
    random: ChaCha8Rng,
    project: Project,
    stages: Vec<Stage>,
    param: u8,
    labels: Vec<&'static str>,
    /// What the user has written, by its path from the project.
    originals: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
struct Stage {
    inputs: Vec<usize>,
    /// Without inputs, whether it has an axis. With them, whether it gathers.
    wide: bool,
    file: Option<u8>,
    setting: Option<u8>,
    reads_param: bool,
    /// Which of the ways in `UNDECLARED` it uses.
    undeclared: Option<usize>,
    /// Whether it writes to its declared file and its inputs, once it has read them.
    overwrites: bool,
    /// Changes the output, while `comment` changes only the key.
    version: u8,
    comment: u8,
}

/// How a command comes to depend on what is beside the project.
const UNDECLARED: [&str; 5] = [
    r#"cat "$loose/0""#,
    r#"(cd "$loose"; cat *)"#,
    r#"[ ! -e "$loose/2" ] || echo found"#,
    "tool",
    r#"tool; cat "$loose/1"; echo ran >> "$loose/../log""#,
];

impl Stage {
    fn draw(random: &mut ChaCha8Rng, index: usize) -> Self {
        Self {
            inputs: (0..index).filter(|_| random.random_bool(0.4)).collect(),
            wide: random.random_bool(0.5),
            file: random.random_bool(0.5).then(|| random.random_range(0..2)),
            setting: random.random_bool(0.5).then(|| random.random_range(0..2)),
            reads_param: random.random_bool(0.4),
            // Only Linux has a watcher.
            undeclared: random
                .random_bool(if cfg!(target_os = "linux") { 0.7 } else { 0.0 })
                .then(|| random.random_range(0..UNDECLARED.len())),
            overwrites: random.random_bool(0.3),
            version: random.random_range(0..2),
            comment: random.random_range(0..2),
        }
    }

    /// Its output holds all that it is given, and is written in two steps around a checkpoint.
    fn yaml(&self, gathers: bool) -> Value {
        let mut stage = json!({"publish": true});
        let mut reads = format!("echo v{} ${{k-}} ${{i-}}", self.version);
        if self.reads_param {
            reads += " $param";
        }
        if let Some(way) = self.undeclared {
            reads += &format!("; {}", UNDECLARED[way]);
        }
        let mut writes = String::new();
        if let Some(setting) = self.setting {
            stage["with"] = json!({"k": setting});
        }
        if let Some(file) = self.file {
            stage["files"] = json!([format!("file{file}")]);
            reads += &format!("; cat file{file}");
            writes += &format!("echo junk > file{file} || true; mv file{file} gone || true; ");
        }
        for (name, input) in self.inputs.iter().enumerate() {
            stage["inputs"][format!("in{name}")] = json!(format!("s{input}"));
            reads += &match gathers {
                true => format!("; cat \"$in{name}/index.csv\" \"$in{name}\"/*/x"),
                false => format!("; cat \"$in{name}/x\""),
            };
            writes += &format!(
                "find \"$in{name}/\" -name x -exec bash -c 'echo junk >> \"$0\" || true' {{}} ';'; "
            );
        }
        if gathers {
            stage["gather"] = json!("all");
        } else if self.wide && self.inputs.is_empty() {
            stage["matrix"] = json!({"i": "$labels"});
        }
        stage["run"] = json!(format!(
            "# {}\nsaved=$checkpoint/saved; [ -e \"$saved\" ] || {{ ({reads}) > \"$saved.new\"; mv \"$saved.new\" \"$saved\"; }}\ncat \"$saved\" > \"$out/x\"; echo end >> \"$out/x\"\n{}",
            self.comment,
            if self.overwrites { &writes } else { "" }
        ));
        stage
    }
}

impl Model {
    fn new(seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let stages = (0..STAGES).map(|index| Stage::draw(&mut random, index)).collect();
        let (project, originals) = (Project::new(""), BTreeMap::new());
        let mut model =
            Self { random, project, stages, param: 0, labels: vec!["x", "y"], originals };
        for path in ["file0", "file1", "../loose/0", "../loose/1"] {
            model.put(path, "a");
        }
        model.put_tool(0, "a");
        model.put_tool(1, "b");
        model.switch_path();
        model
    }

    /// A file that is there keeps its mtime, and any edit keeps its size.
    fn put(&mut self, name: &str, text: &str) {
        let path = self.project.root.join(name);
        let modified = fs::metadata(&path).and_then(|it| it.modified());
        self.project.write(name, text);
        if let Ok(modified) = modified {
            fs::File::open(path).unwrap().set_modified(modified).unwrap();
        }
        self.originals.insert(name.into(), text.into());
    }

    fn put_tool(&mut self, folder: usize, word: &str) {
        let path = format!("../{}/tool", PATH_FOLDERS[folder]);
        self.put(&path, &format!("#!/bin/sh\necho tool {word}\n"));
        self.project.sh(&format!("chmod +x {path}")).exits(0);
    }

    fn switch_path(&mut self) {
        let folders: Vec<_> = PATH_FOLDERS.sample(&mut self.random, 2).copied().collect();
        self.project.prefer(&folders);
    }

    fn write(&self) {
        let (mut stages, mut has_axis) = (Map::new(), Vec::new());
        for (index, stage) in self.stages.iter().enumerate() {
            let inherits = stage.inputs.iter().any(|&input| has_axis[input]);
            has_axis.push(if stage.inputs.is_empty() {
                stage.wide
            } else {
                inherits && !stage.wide
            });
            stages.insert(format!("s{index}"), stage.yaml(inherits && stage.wide));
        }
        let loose: PathBuf = self.project.outside.join("loose");
        let params = json!({"param": self.param, "labels": self.labels, "loose": loose});
        let yaml = json!({"params": params, "stages": stages});
        self.project.write("p.yaml", &yaml.to_string());
    }

    fn edit(&mut self) {
        let random = &mut self.random;
        let index = random.random_range(0..STAGES);
        let stage = &mut self.stages[index];
        let word = *["a", "b", "c"].choose(random).unwrap();
        match random.random_range(0..14) {
            0 => *stage = Stage::draw(random, index),
            1 => stage.version ^= 1,
            2 => stage.comment ^= 1,
            3 => stage.setting = stage.setting.map_or(Some(0), |it| Some(it ^ 1)),
            4 => self.param ^= 1,
            5 => self.labels = ["x", "y", "z"].sample(random, 2).copied().collect(),
            6 => self.put(&format!("file{}", index % 2), word),
            7 | 8 => self.put(&format!("../loose/{}", index % 2), word),
            9 | 10 => match self.originals.remove("../loose/2") {
                Some(_) => fs::remove_file(self.project.outside.join("loose/2")).unwrap(),
                None => self.put("../loose/2", word),
            },
            11 => self.put_tool(index % PATH_FOLDERS.len(), word),
            _ => self.switch_path(),
        }
        self.write();
    }

    fn disturb(&mut self) {
        let forced = format!("s{}", self.random.random_range(0..STAGES));
        disturb(&self.project, &mut self.random, &forced, 6);
    }

    fn check(&self, context: &str) {
        let fresh = tempfile::tempdir().unwrap();
        let expected = self
            .project
            .run(&format!("--cache {0}/cache --reports {0}/reports", fresh.path().display()));
        let found = self.project.run("-j 3");
        for job in expected.jobs().keys() {
            assert_eq!(
                found.read(job, "x"),
                expected.read(job, "x"),
                "{job} at {context}: {:#?}",
                self.stages
            );
        }
        let published = |root: &std::path::Path| {
            let mut files = tree(&root.join("reports/p"));
            files.retain(|path, _| path.ends_with("x"));
            files
        };
        assert_eq!(published(&self.project.root), published(fresh.path()), "at {context}");
        assert_eq!(self.project.plan("").with_status("outdated"), NOTHING, "at {context}");
        for (path, text) in &self.originals {
            assert_eq!(self.project.read(path), *text, "{path} at {context}");
        }
    }
}

/// Starts a run, and does something to it once some of its jobs have started.
pub fn disturb(project: &Project, random: &mut ChaCha8Rng, forced: &str, most_lines: usize) {
    let mut run = project.spawn(&format!("-j 2 --force {forced}"));
    let lines = random.random_range(1..most_lines);
    until(|| run.stderr().lines().count() >= lines || run.has_ended());
    match random.random_range(0..5) {
        0 | 1 => run.kill(),
        2 if !run.has_ended() => {
            run.signal(Signal::INT);
            assert!(matches!(run.finish().code, Some(0 | 130)));
        }
        3 => {
            gc(project, random);
            run.finish().exits(0);
        }
        _ => {
            project.run("");
            run.finish().exits(0);
        }
    }
}

pub fn gc(project: &Project, random: &mut ChaCha8Rng) {
    let limit = ["", "--max-size 0", "--max-size 100", "--older-than 0s"].choose(random).unwrap();
    project.sh(&format!("pipe cache gc {limit}")).exits(0);
}

pub fn damage(project: &Project, random: &mut ChaCha8Rng) {
    let files = tree(&project.root.join("cache/v1")).into_keys();
    let files: Vec<_> = files
        .filter(|path| {
            ["keys", "older", "seen", "results", "history"].iter().any(|it| path.starts_with(it))
        })
        .collect();
    if let Some(file) = files.choose(random) {
        let file = project.root.join("cache/v1").join(file);
        match random.random_range(0..3) {
            0 => append(&file, "!"),
            1 => fs::write(file, "").unwrap(),
            _ => fs::remove_file(file).unwrap(),
        }
    }
}

pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("PIPE_MODEL_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

#[test]
fn results_always_equal_those_of_a_run_from_an_empty_cache() {
    for seed in seeds(3) {
        let mut model = Model::new(seed);
        model.write();
        for step in 0..STEPS {
            model.disturb();
            model.edit();
            match model.random.random_range(0..4) {
                0 => gc(&model.project, &mut model.random),
                1 => model.disturb(),
                _ => {}
            }
            model.check(&format!("seed {seed}, step {step}"));
            damage(&model.project, &mut model.random);
        }
    }
}
