//! What a job is shown of a gathered input. Its key takes in exactly that.

use super::code::fingerprint;
use crate::{
    Digest, Outcome,
    digest::Hasher,
    execute::Gathered,
    key,
    pipeline::{Action, Input, JobId, Pipeline, Stage},
    store::Store,
};
use pipe_api::{InputSpec, Member, Origin};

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
    pub pipeline: &'a Pipeline,
    pub store: &'a Store,
    pub outcomes: &'a [Outcome],
    pub view: View,
}

impl Gatherer<'_> {
    pub fn digest(&self, jobs: &[JobId]) -> Digest {
        let mut hasher = Hasher::default();
        hasher.part([self.view as u8]);
        for &job in jobs {
            let Member { axes, folder, lineage } = self.member(job);
            hasher.part(axes.len().to_le_bytes()).part(lineage.len().to_le_bytes());
            for (axis, label) in axes {
                hasher.part(axis).part(label);
            }
            match &self.outcome(job).entry {
                Some(entry) => hasher.part("output").part(entry.artifact.digest()),
                None => hasher.part("error").part(folder.err().unwrap_or_default()),
            };
            for Origin { uses, settings, code, key } in lineage {
                hasher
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
        &self.outcomes[job.0 as usize]
    }

    fn member(&self, job: JobId) -> Member {
        let outcome = self.outcome(job);
        let error =
            || outcome.failure.as_ref().map_or("not started".into(), |it| it.message.clone());
        Member {
            axes: self
                .pipeline
                .job(job)
                .axes
                .iter()
                .map(|at| {
                    let label =
                        if self.view == View::Lineage { at.plain_label() } else { &at.label };
                    (at.axis.to_string(), label.to_owned())
                })
                .collect(),
            folder: outcome.entry.as_ref().map(|entry| self.store.path(entry)).ok_or_else(error),
            lineage: if self.view == View::Lineage { self.lineage(job) } else { Vec::new() },
        }
    }

    fn lineage(&self, job: JobId) -> Vec<Origin> {
        let mut found = indexmap::IndexSet::from([job]);
        let mut next = 0;
        while let Some(&job) = found.get_index(next) {
            found.extend(self.pipeline.job(job).inputs.iter().filter_map(
                |(_, input)| match input {
                    Input::Job(job) => Some(*job),
                    Input::Gathered(_) => None,
                },
            ));
            next += 1;
        }
        found.into_iter().map(|job| self.origin(job)).collect()
    }

    fn origin(&self, id: JobId) -> Origin {
        let job = self.pipeline.job(id);
        let (uses, code) = match &self.pipeline.stage(job.stage).action {
            Action::Builtin(builtin) => (builtin.name.into(), fingerprint(builtin)),
            Action::Command { text, .. } => ("run".into(), text.clone()),
        };
        // The key ignores the order of a mapping, so the stage must not see it either.
        let mut settings = job.spec.settings.clone();
        settings.sort_all_objects();
        Origin { uses, settings, code, key: self.outcome(id).key.map(|key| key.to_string()) }
    }
}
