//! The fields that all the jobs of a stage share: its code, variables and tools.

use crate::{
    Digest,
    digest::Hasher,
    execute::{Shell, Work, asked_for, redact},
    key::{Field, Kind, Sink},
    pipeline::{Action, Pipeline, Stage},
};
use anyhow::{Context, Result, bail, ensure};
use pipe_api::Builtin;
use rayon::prelude::*;
use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

/// A probe's output is kept in clear up to this length, to be shown in a reason.
const SHORT: usize = 60;

/// By stage. Only the `wanted` stages' tools are probed, and `salt` is called only if a stage has `env`.
pub fn fields(
    pipeline: &Pipeline,
    wanted: &[bool],
    salt: impl FnOnce() -> Result<Digest>,
) -> Result<Vec<Vec<Field>>> {
    let has_env =
        |stage: &Stage| matches!(&stage.action, Action::Command { env, .. } if !env.is_empty());
    let salt = pipeline.stages.iter().any(has_env).then(salt).transpose()?;
    let works: Vec<Option<Work>> =
        pipeline.stages.iter().map(|stage| Work::of(&stage.action)).collect();
    // All the jobs of a stage have the same `pass_env`.
    let mut passed = vec![&[][..]; works.len()];
    pipeline.jobs.iter().for_each(|job| passed[job.stage.0 as usize] = &job.spec.pass_env);
    let stages = || works.iter().zip(passed.iter().copied());
    let wanted = stages()
        .zip(wanted)
        .filter(|(_, wanted)| **wanted)
        .filter_map(|((work, pass_env), _)| Some((work.as_ref()?, pass_env)));
    let probed = probe_all(wanted, &pipeline.root, salt)?;
    let fields = |(work, pass_env): (&Option<Work>, _)| {
        work.as_ref().map(|it| describe(it, pass_env, &probed, salt))
    };
    Ok(stages().map(|it| fields(it).unwrap_or_default()).collect())
}

/// One stage's fields, as they are on this machine.
pub fn of(
    work: &Work,
    pass_env: &[String],
    root: &Path,
    salt: Option<Digest>,
) -> Result<Vec<Field>> {
    let probed = probe_all(std::iter::once((work, pass_env)), root, salt)?;
    Ok(describe(work, pass_env, &probed, salt))
}

/// One of a stage's `tools`, with the variables that it sees.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Probe<'a> {
    tool: &'a str,
    env: &'a [String],
    pass_env: &'a [String],
}

/// What each probe prints.
type Probed<'a> = HashMap<Probe<'a>, String>;

fn conceal(secret: &[u8], salt: Option<Digest>) -> String {
    Hasher::default().part(salt.expect("a stage has `env`")).part(secret).finish().to_string()
}

fn probe_all<'a>(
    stages: impl Iterator<Item = (&'a Work, &'a [String])>,
    root: &Path,
    salt: Option<Digest>,
) -> Result<Probed<'a>> {
    let mut probes = HashSet::new();
    for (work, pass_env) in stages {
        if let Work::Command { env, tools, .. } = work {
            probes.extend(tools.iter().map(|tool| Probe { tool, env, pass_env }));
        }
    }
    let run = |probe: Probe<'a>| {
        let printed = probe.run(root)?;
        // A probe that sees the stage's variables might repeat a secret.
        let is_open = probe.env.is_empty();
        Ok((probe, if is_open { probe.abridge(&printed) } else { conceal(&printed, salt) }))
    };
    probes.into_par_iter().map(run).collect()
}

fn describe(work: &Work, pass_env: &[String], probed: &Probed, salt: Option<Digest>) -> Vec<Field> {
    let mut fields: Vec<Field> = Vec::new();
    match work {
        Work::Builtin(builtin) => {
            fields.field(Kind::Uses, "", builtin.name);
            fields.field(Kind::Code, "", &fingerprint(builtin));
        }
        Work::Command { text, env, tools } => {
            fields.field(Kind::Command, "", &Digest::of(text).hex());
            for name in env {
                if let Some(value) = std::env::var_os(name) {
                    fields.field(Kind::Env, name, &conceal(value.as_encoded_bytes(), salt));
                }
            }
            for tool in tools {
                let printed = probed.get(&Probe { tool, env, pass_env });
                fields.field(Kind::Tool, tool, printed.map_or("", String::as_str));
            }
        }
    }
    fields.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
    fields.dedup();
    fields
}

pub fn fingerprint(builtin: &Builtin) -> String {
    format!("{:032x}", builtin.code)
}

impl Probe<'_> {
    fn run(&self, root: &Path) -> Result<Vec<u8>> {
        let Self { tool, env, pass_env } = *self;
        let mut command = Shell::get()?.command(tool, &asked_for(env, pass_env));
        let output = command.current_dir(root).output();
        let output = output.with_context(|| format!("cannot start the tool `{tool}`"))?;
        ensure!(
            output.status.success(),
            "the tool `{tool}` failed with {}\n{}",
            output.status,
            if env.is_empty() {
                redact(&String::from_utf8_lossy(&output.stderr), pass_env)
            } else {
                "hint: what it printed might repeat a variable under `env`; run it yourself to see"
                    .into()
            }
            .trim_end()
        );
        // Some tools print their version on stderr. Beside other output, it is only warnings.
        let printed = if output.stdout.is_empty() { output.stderr } else { output.stdout };
        if printed.is_empty() {
            let hint = match tool.contains(' ') {
                true => format!("if it prints nothing only at times, write `{tool} | cksum`"),
                false => {
                    format!("write a command that prints a version, such as `{tool} --version`")
                }
            };
            bail!("the tool `{tool}` prints nothing, so it would track nothing\nhint: {hint}");
        }
        Ok(printed)
    }

    fn abridge(&self, printed: &[u8]) -> String {
        match str::from_utf8(printed).map(str::trim_end) {
            Ok(text) if text.len() <= SHORT && !text.contains('\n') => redact(text, self.pass_env),
            _ => Digest::of(printed).to_string(),
        }
    }
}
