//! A command's result depends on what it was seen to use, with nothing declared.

mod checkpoints;
mod files;
mod folders;
mod programs;
mod python;
mod results;
mod secrets;
mod tools;
mod unwatched;

use crate::project::{NOTHING, Project};

/// A project whose one job, `a`, prints `command`'s output to `$out/x`. The command has the empty
/// folder `../data`, beside the project, as `$data`.
fn job(command: &str) -> Project {
    stage("", command)
}

/// As [`job`], with more `fields`, each followed by a comma.
fn stage(fields: &str, command: &str) -> Project {
    let project = Project::new("");
    let data = project.outside.join("data");
    std::fs::create_dir(&data).unwrap();
    let run = serde_json::json!(format!("{{\n{command}\n}} > \"$out/x\""));
    project.write(
        "p.yaml",
        &format!("stages: {{a: {{{fields} with: {{data: {data:?}}}, run: {run}}}}}"),
    );
    project
}

impl Project {
    /// Runs a script that must succeed.
    #[track_caller]
    fn does(&self, script: &str) -> &Self {
        self.sh(&format!("set -e; {script}")).exits(0);
        self
    }

    /// Writes an executable script.
    fn script(&self, path: &str, text: &str) -> &Self {
        self.write(path, &format!("#!/bin/bash\n{text}\n"));
        self.does(&format!("chmod +x '{path}'"))
    }

    /// The job runs and prints `output`, and after that is cached. Gives the reason, in which the
    /// folder around the project is `..`.
    #[track_caller]
    fn reruns(&self, output: &str) -> String {
        let planned = self.plan("").reason("a");
        let run = self.run("");
        assert_eq!((run.ran(), run.read("a", "x").trim()), (vec!["a".into()], output));
        assert_eq!(run.reason("a"), planned);
        self.is_cached(output);
        planned.replace(self.outside.to_str().unwrap(), "..")
    }

    #[track_caller]
    fn is_cached(&self, output: &str) {
        let run = self.run("");
        assert_eq!(run.ran(), NOTHING, "{}", run.stderr);
        assert_eq!(run.read("a", "x").trim(), output);
    }
}
