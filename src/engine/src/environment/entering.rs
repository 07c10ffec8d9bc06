//! Turns a command into one that runs inside a built environment.

use super::{
    Environment, conda, container,
    isolation::{isolated_variable, search_path},
};
use crate::pipeline::Manager;
use anyhow::{Context, Result};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// An activation script or an image may set any variable, but the job's own must win. So those
/// travel under names that start with this, and [`RESTORE`] renames them afterwards.
const OWN: &str = "PIPE_OWN_";
/// It first puts the arguments aside, which an activation script could overwrite.
const SAVE: &str = r#"pipe_arguments=("$@"); set --"#;
/// Bash would warn of an image without the job's locale, and Apptainer would set its own prompt.
const RESTORE: &str = r#"unset PROMPT_COMMAND
for pipe_name in "${!PIPE_OWN_@}"; do
    export "${pipe_name#PIPE_OWN_}=${!pipe_name}"; unset "$pipe_name"
done 2> /dev/null
SHELL=$BASH exec "$BASH" "${pipe_arguments[@]}""#;

/// Of the caller's variables that find things, only these mean the same in a container.
#[rustfmt::skip]
const PORTABLE: &[&str] = &[
    "USER", "LOGNAME", "CUDA_DEVICE_ORDER", "NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES",
];

/// What a job needs of this machine.
pub struct Needs<'a> {
    /// The variables that it has from the caller, though its stage has not asked for them.
    pub ambient: Vec<&'a str>,
    /// Where it starts.
    pub folder: &'a Path,
    /// An empty folder, for a container's `/tmp`.
    pub temporary: Option<&'a Path>,
    pub writable: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub has_gpus: bool,
}

impl Environment {
    /// `bash` is a command with all of the job's variables, and no others. Only its arguments and
    /// those variables are carried over.
    pub fn enter(&self, bash: &Command, needs: &Needs) -> Result<Command> {
        let given = bash.get_envs().filter_map(|(name, it)| Some((name.to_str()?, it?)));
        let (ambient, own): (BTreeMap<_, _>, BTreeMap<_, _>) =
            given.partition(|(name, _)| needs.ambient.contains(name) || *name == "PATH");
        let ambient =
            ambient.into_keys().filter(|it| !self.is_container() || PORTABLE.contains(it));

        let prefix = self.prefix();
        let (mut command, path) = if self.is_container() {
            let tool = container::find_tool().with_context(|| format!("cannot enter {self}"))?;
            let mut command = Command::new(&tool);
            command.args(container::arguments(&prefix, needs)).arg("bash");
            (command, container::search_path(&tool)?)
        } else {
            (Command::new(bash.get_program()), search_path(&prefix.join("bin"))?)
        };
        command.env_clear().stdin(Stdio::null());
        command.envs(ambient.filter_map(|name| Some((name, isolated_variable(name)?))));
        command.envs(own.iter().map(|(name, value)| (format!("{OWN}{name}"), value)));
        // The packages in the user's home folder are not part of any environment.
        command.env("PYTHONNOUSERSITE", "1").env("PATH", path);
        let mut activate = "";
        match self.recipe.manager {
            // So `uv run` in a command uses this environment too, and changes nothing.
            Manager::Uv => command
                .envs(["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"].map(|name| (name, &prefix)))
                .env("UV_NO_SYNC", "1"),
            Manager::Conda => {
                activate = conda::ACTIVATE;
                let names = ["CONDA_PREFIX", "CONDA_DEFAULT_ENV"];
                command.envs(conda::variables(&prefix)).envs(names.map(|name| (name, &prefix)))
            }
            Manager::Container => &mut command,
        };
        let script = [SAVE, activate, RESTORE].join("\n");
        command.args(["--norc", "-c", &script, "environment"]).args(bash.get_args());
        Ok(command)
    }
}
