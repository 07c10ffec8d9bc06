//! What a job is shown of a gathered input. Its key takes in exactly that.

use super::code::fingerprint;
use crate::{
    Digest, Ledger, Outcome,
    digest::Hasher,
    execute::Gathered,
    key,
    pipeline::{Action, Input, JobId, Pipeline, Stage},
    store::Store,
};
use pipe_api::{InputSpec, Member, Origin};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum View {
    /// A command's: labels and content.
    Labels,
    /// A partial command's: also the errors.
    Errors,
    /// A built-in's: also how each member was made.
    Lineage,
}

impl View {
    /// `None` where the job sees one folder.
    pub fn of(stage: &Stage, input: Input) -> Option<Self> {
        match (&stage.action, input) {
            (Action::Builtin(builtin), _) if matches!(builtin.inputs, InputSpec::Gathered) => {
                Some(Self::Lineage)
            }
            (_, Input::Job(_)) => None,
            _ => Some(if stage.partial { Self::Errors } else { Self::Labels }),
        }
    }
}

pub fn members<'a>(pipeline: &'a Pipeline, input: &'a Input) -> &'a [JobId] {
    match input {
        Input::Job(job) => std::slice::from_ref(job),
        Input::Gathered(group) => &pipeline.group(*group).members,
    }
}

pub struct Gatherer<'a> {
    pub ledger: &'a Ledger,
    pub store: &'a Store,
    pub view: View,
}

impl Gatherer<'_> {
    pub fn digest(&self, jobs: &[JobId]) -> Digest {
        let mut hasher = Hasher::default();
        hasher.part([self.view as u8]);
        for &job in jobs {
            let Member { axes, drawn, folder, cause, lineage } = self.member(job);
            hasher.part(axes.len().to_le_bytes()).part(lineage.len().to_le_bytes());
            for (axis, label) in axes.into_iter().chain(drawn) {
                hasher.part(axis).part(label);
            }
            match &self.outcome(job).entry {
                Some(entry) => hasher.part("output").part(entry.artifact.digest()),
                None => hasher.part("error").part(folder.err().unwrap_or_default()),
            };
            if let Some(cause) = cause {
                hasher.part(cause);
            }
            for Origin { uses, settings, code, meaning, depth, key } in lineage {
                hasher
                    .part(meaning.as_bytes())
                    .part(depth.to_le_bytes())
                    .part(uses)
                    .part(key::digest(&settings))
                    .part(code)
                    .part(key.unwrap_or_default());
            }
        }
        hasher.finish()
    }

    pub fn gather(&self, jobs: &[JobId]) -> Gathered {
        let members = jobs.iter().map(|&job| self.member(job));
        let entries = jobs.iter().filter_map(|&job| self.outcome(job).entry.clone());
        Gathered::new(members.collect(), entries.collect(), self.view == View::Errors)
    }

    fn outcome(&self, job: JobId) -> &Outcome {
        self.ledger.outcome(job)
    }

    fn member(&self, job: JobId) -> Member {
        let outcome = self.outcome(job);
        let error =
            || outcome.failure.as_ref().map_or("not started".into(), |it| it.message.clone());
        let axes = &self.ledger.pipeline.job(job).axes;
        Member {
            drawn: axes.iter().flat_map(|at| at.drawn.iter().cloned()).collect(),
            axes: axes
                .iter()
                .map(|at| {
                    let label =
                        if self.view == View::Lineage { at.plain_label() } else { &at.label };
                    (at.axis.to_string(), label.to_owned())
                })
                .collect(),
            folder: outcome.entry.as_ref().map(|entry| self.store.path(entry)).ok_or_else(error),
            cause: outcome
                .failure
                .as_ref()
                .filter(|_| self.view == View::Lineage)
                .and_then(|it| it.cause.clone()),
            lineage: if self.view == View::Lineage { self.lineage(job) } else { Vec::new() },
        }
    }

    fn lineage(&self, job: JobId) -> Vec<Origin> {
        let mut depths = indexmap::IndexMap::from([(self.winner(job), 0)]);
        let mut next = 0;
        while let Some((&job, &depth)) = depths.get_index(next) {
            for (_, input) in &self.ledger.pipeline.job(job).inputs {
                if let Input::Job(input) = input {
                    depths.entry(self.winner(*input)).or_insert(depth + 1);
                }
            }
            next += 1;
        }
        depths.into_iter().map(|(job, depth)| self.origin(job, depth)).collect()
    }

    /// The job that a `select`'s stands for, or else the job itself.
    fn winner(&self, id: JobId) -> JobId {
        let job = self.ledger.pipeline.job(id);
        match (&self.ledger.pipeline.stage(job.stage).action, &job.inputs[..]) {
            (Action::Select, [(_, Input::Job(input))]) => self.winner(*input),
            _ => id,
        }
    }

    fn origin(&self, id: JobId, depth: usize) -> Origin {
        let job = self.ledger.pipeline.job(id);
        let (uses, code, meaning) = match &self.ledger.pipeline.stage(job.stage).action {
            Action::Builtin(it) => (it.name.into(), fingerprint(it), it.meaning),
            Action::Command { text, .. } => (Origin::COMMAND.into(), text.clone(), ""),
            Action::Select => unreachable!("a lineage has the winners themselves"),
        };
        let mut settings = job.spec.settings.clone();
        for (name, text) in &job.spec.variables {
            let is_label = job.axes.iter().any(|at| *at.axis == *name && at.label == *text);
            if !is_label && settings.get(name).is_none() {
                // A text that JSON would spell otherwise, such as the version `3.10`, stays text.
                let value = text.parse::<Value>().ok().filter(|it| match it {
                    Value::Number(number) => number.to_string() == *text,
                    other => !other.is_string(),
                });
                settings[name] = value.unwrap_or_else(|| text.as_str().into());
            }
        }
        // The key ignores the order of a mapping, so the stage must not see it either.
        settings.sort_all_objects();
        let key = self.outcome(id).key.map(|key| key.to_string());
        Origin { uses, settings, code, meaning: meaning.into(), depth, key }
    }
}
