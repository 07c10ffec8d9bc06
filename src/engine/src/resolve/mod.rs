//! From a job whose inputs are settled to its key, and from there to a result or a reason to run.
//! `plan` and `run` both go through here, so they agree.

pub mod code;
mod fetching;
mod frontier;
mod gather;
mod judge;
mod reason;
mod sharing;
mod walk;

pub use {
    sharing::Share,
    walk::{Step, Walk},
};

use crate::{
    Digest, Ledger, Outcome, Status,
    context::Context,
    environment::Environment,
    execute::{Gathered, Supply, Task, Work},
    history::Past,
    key::{Field, Kind, Sink, flatten},
    pipeline::{Action, Input, JobId, Recipe},
    seen::Checker,
    sources::Snapshot,
    store::{Earlier, Entry, Workspace},
};
use anyhow::Result;
use gather::{Gatherer, View};
use judge::Save;
use rayon::prelude::*;
use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::{Arc, OnceLock},
};
pub(crate) use {
    fetching::{Needed, fetch, remote_jobs},
    gather::members,
};

/// Jobs are looked up this many at a time, which bounds the memory of a wave.
const BATCH: usize = 2048;

pub struct Resolver<'a> {
    pub context: &'a Context,
    pub ledger: Ledger,
    /// `None` in a plan, which writes nothing.
    workspace: Option<&'a Workspace>,
    /// By stage, once one of its jobs is in the run.
    code: Vec<Option<Vec<Field>>>,
    snapshots: HashMap<PathBuf, Result<Arc<Snapshot>, String>>,
    /// Each is read once, so all the jobs of a run agree on it.
    environments: HashMap<Recipe, Arc<Environment>>,
    /// The files that each outdated job was keyed with.
    keyed: HashMap<JobId, Vec<Arc<Snapshot>>>,
    groups: HashMap<(Input, View), Group>,
    /// The job that does the work of each outdated key.
    leaders: HashMap<Digest, JobId>,
    /// The outcomes of jobs that ran, and were then [unresolved](Self::unresolve).
    ran_before: HashMap<JobId, Outcome>,
    past: OnceLock<Past>,
    checker: Checker<'a>,
}

/// A gathered input. However many jobs share it, its members are looked at once.
struct Group {
    /// `None` in a plan, while a member is outdated.
    digest: Option<Digest>,
    /// A member without a result.
    lacking: Option<JobId>,
    gathered: OnceLock<Arc<Gathered>>,
}

impl<'a> Resolver<'a> {
    pub fn new(
        context: &'a Context,
        ledger: Ledger,
        workspace: Option<&'a Workspace>,
    ) -> Result<Self> {
        let jobs = Vec::from_iter(ledger.jobs());
        let mut resolver = Self {
            context,
            code: vec![None; ledger.pipeline.stages.len()],
            ledger,
            workspace,
            snapshots: HashMap::new(),
            environments: HashMap::new(),
            keyed: HashMap::new(),
            groups: HashMap::new(),
            leaders: HashMap::new(),
            ran_before: HashMap::new(),
            past: OnceLock::new(),
            checker: context.checker(),
        };
        resolver.prepare(&jobs).map(|()| resolver)
    }

    /// Probes the tools and reads the declared files of jobs that are new to the run, so that a
    /// fault shows before any of them starts.
    fn prepare(&mut self, jobs: &[JobId]) -> Result<()> {
        let (pipeline, workspace) = (&self.ledger.pipeline, self.workspace);
        let mut wanted = vec![false; pipeline.stages.len()];
        let stages = jobs.iter().map(|&job| pipeline.job(job).stage.0 as usize);
        stages.for_each(|stage| wanted[stage] = self.code[stage].is_none());
        if wanted.contains(&true) {
            let salt = || workspace.map_or_else(|| self.context.store.salt(), Workspace::salt);
            let fields = code::fields(pipeline, &wanted, salt)?.into_iter().enumerate();
            fields
                .filter(|it| wanted[it.0])
                .for_each(|(stage, fields)| self.code[stage] = Some(fields));
        }
        for recipe in jobs.iter().filter_map(|&job| pipeline.job(job).spec.environment.as_ref()) {
            if !self.environments.contains_key(recipe) {
                let area = self.context.store.environments();
                let environment = Environment::read(recipe, &self.context.sources, &area)?;
                self.environments.insert(recipe.clone(), Arc::new(environment));
            }
        }
        self.read_files(jobs.iter().copied());
        match self.snapshots.values().filter_map(|it| it.as_ref().err()).min() {
            Some(error) => anyhow::bail!("{error}"),
            None => Ok(()),
        }
    }

    pub fn outcome(&self, job: JobId) -> &Outcome {
        self.ledger.outcome(job)
    }

    pub fn outcome_mut(&mut self, job: JobId) -> &mut Outcome {
        self.ledger.outcome_mut(job)
    }

    pub fn is_forced(&self, job: JobId) -> bool {
        self.context.force.contains(&self.ledger.pipeline.job(job).stage)
    }

    fn is_accepted(&self, job: JobId) -> bool {
        self.context.accept.contains(&self.ledger.pipeline.job(job).stage)
    }

    /// Makes the jobs to come see the files, declared or not, as they are by then.
    pub fn forget_files(&mut self) {
        self.checker.forget();
        if !self.snapshots.is_empty() {
            self.snapshots = HashMap::new();
        }
    }

    /// Whether all that a result's job was seen to use is still the same.
    pub fn holds(&self, entry: &Entry) -> bool {
        self.checker.holds(entry)
    }

    /// Gives each job an outcome.
    pub fn resolve(&mut self, wave: &[JobId]) -> Result<()> {
        self.read_files(wave.iter().copied());
        wave.iter().for_each(|&job| self.read_groups(job));
        for jobs in wave.chunks(BATCH) {
            let _gate = self.workspace.map(Workspace::hold_gc).transpose()?;
            let judged: Vec<_> =
                jobs.par_iter().with_min_len(4).map(|&job| self.judge(job)).collect();
            for (&job, (outcome, save)) in jobs.iter().zip(judged) {
                if let Some(ran) = self.ran_before.remove(&job).filter(|it| it.key == outcome.key) {
                    *self.outcome_mut(job) = ran;
                    continue;
                }
                if outcome.status == Status::Outdated
                    && !self.ledger.pipeline.job(job).spec.files.is_empty()
                {
                    self.keyed.insert(job, self.files(job).expect("the job was keyed with them"));
                }
                *self.outcome_mut(job) = outcome;
                self.save(job, save)?;
            }
            if let Some(workspace) = self.workspace {
                workspace.pin(jobs.iter().filter_map(|&job| self.outcome(job).local()))?;
            }
        }
        self.ask_remote(wave);
        Ok(())
    }

    fn save(&mut self, job: JobId, save: Save) -> Result<()> {
        let (Some(workspace), Some(entry)) = (self.workspace, &self.outcome(job).entry) else {
            return Ok(());
        };
        match save {
            Save::Nothing => {}
            // If this fails, the next run hashes the result again.
            Save::Signatures => drop(workspace.refresh(entry)),
            Save::Accepted(accepted) => {
                let ((details, renewed), mut entry) = (*accepted, (**entry).clone());
                if let Some(record) = renewed {
                    entry.seen = record.save(workspace)?;
                }
                let holds = |entry: &Entry| self.checker.holds(entry);
                let entry = workspace.point(entry, &details, Earlier::WinIf(&holds))?;
                self.outcome_mut(job).entry = Some(Arc::new(entry));
            }
        }
        Ok(())
    }

    fn read_files(&mut self, jobs: impl Iterator<Item = JobId>) {
        let (pipeline, sources) = (&self.ledger.pipeline, &self.context.sources);
        let paths = jobs.flat_map(|job| &pipeline.job(job).spec.files);
        let new: HashSet<&PathBuf> =
            paths.filter(|path| !self.snapshots.contains_key(*path)).collect();
        let read = |path: &PathBuf| {
            (path.clone(), sources.snapshot(path).map(Arc::new).map_err(|it| format!("{it:#}")))
        };
        if !new.is_empty() {
            self.snapshots.par_extend(new.into_par_iter().map(read));
        }
    }

    fn files(&self, job: JobId) -> Result<Vec<Arc<Snapshot>>, String> {
        self.ledger
            .pipeline
            .job(job)
            .spec
            .files
            .iter()
            .map(|path| self.snapshots[path.as_path()].clone())
            .collect()
    }

    fn read_groups(&mut self, id: JobId) {
        let job = self.ledger.pipeline.job(id);
        for (_, input) in &job.inputs {
            let Some(view) = View::of(self.ledger.pipeline.stage(job.stage), *input) else {
                continue;
            };
            let name = (*input, view);
            if !self.groups.contains_key(&name) {
                let jobs = members(&self.ledger.pipeline, input);
                let lacking = jobs.iter().copied().find(|&job| self.outcome(job).entry.is_none());
                let known = !jobs.iter().any(|&job| self.is_pending(job));
                let digest = known.then(|| self.gatherer(view).digest(jobs));
                self.groups.insert(name, Group { digest, lacking, gathered: OnceLock::new() });
            }
        }
    }

    fn is_pending(&self, job: JobId) -> bool {
        matches!(self.outcome(job).status, Status::Waiting | Status::Outdated)
    }

    fn gatherer(&self, view: View) -> Gatherer<'_> {
        Gatherer { ledger: &self.ledger, store: &self.context.store, view }
    }

    fn group(&self, job: JobId, input: Input) -> Option<(&Group, View)> {
        let view =
            View::of(self.ledger.pipeline.stage(self.ledger.pipeline.job(job).stage), input)?;
        Some((&self.groups[&(input, view)], view))
    }

    fn environment(&self, job: JobId) -> Option<&Arc<Environment>> {
        Some(&self.environments[self.ledger.pipeline.job(job).spec.environment.as_ref()?])
    }

    /// Everything in a job's key, but for inputs that do not exist yet.
    fn describe(&self, id: JobId, files: &[Arc<Snapshot>], sink: &mut dyn Sink) {
        let job = self.ledger.pipeline.job(id);
        let pinned = self.environment(id).into_iter().flat_map(|it| it.fields());
        for Field(kind, name, value) in
            self.code[job.stage.0 as usize].iter().flatten().chain(pinned)
        {
            sink.field(*kind, name, value);
        }
        let is_command =
            matches!(self.ledger.pipeline.stage(job.stage).action, Action::Command { .. });
        if is_command {
            job.spec
                .variables
                .iter()
                .for_each(|(name, value)| sink.field(Kind::Setting, name, value));
        } else {
            flatten(&job.spec.settings, &mut |path, value| sink.field(Kind::Setting, path, value));
        }
        for file in files {
            let kind = if is_command && file.is_code() { Kind::Script } else { Kind::File };
            sink.field(kind, &file.declared.to_string_lossy(), &file.keyed().hex());
        }
        for (name, input) in &job.inputs {
            let digest = match self.group(id, *input) {
                Some((group, _)) => group.digest,
                None => self.outcome(members(&self.ledger.pipeline, input)[0]).entry.as_ref().map(
                    |it| match job.spec.parts.get(&**name) {
                        Some(entry) => it.artifact.part(entry).digest(),
                        None => it.artifact.digest(),
                    },
                ),
            };
            digest.inspect(|digest| sink.field(Kind::Input, name, &digest.hex()));
        }
    }

    fn fields(&self, job: JobId, files: &[Arc<Snapshot>]) -> Vec<Field> {
        let mut fields = Vec::new();
        self.describe(job, files, &mut fields);
        fields
    }

    fn past(&self) -> &Past {
        self.past.get_or_init(|| Past::load(&self.context.history, &self.ledger.pipeline))
    }

    /// How long a job is likely to take, from past runs.
    pub fn seconds(&self, job: JobId) -> Option<f64> {
        let stage = &self.ledger.pipeline.stage(self.ledger.pipeline.job(job).stage).name;
        self.past().seconds(stage, || self.ledger.pipeline.name(job))
    }

    /// All that an executor needs to know of an outdated job, or of one that has just got its key.
    pub fn task(&self, id: JobId) -> Task {
        let job = self.ledger.pipeline.job(id);
        let stage = self.ledger.pipeline.stage(job.stage);
        let supply = |name: &str, input: &Input| {
            let jobs = members(&self.ledger.pipeline, input);
            match self.group(id, *input) {
                Some((group, view)) => Supply::Gathered(
                    group
                        .gathered
                        .get_or_init(|| Arc::new(self.gatherer(view).gather(jobs)))
                        .clone(),
                ),
                None => {
                    let entry = self
                        .outcome(jobs[0])
                        .entry
                        .as_ref()
                        .expect("an outdated job has its inputs");
                    let folder = self.context.store.path(entry);
                    match job.spec.parts.get(name) {
                        Some(part) => Supply::Part(Arc::new(entry.part(part)), folder),
                        None => Supply::One(entry.clone(), folder),
                    }
                }
            }
        };
        let files =
            self.keyed.get(&id).cloned().or_else(|| self.files(id).ok()).unwrap_or_default();
        Task {
            job: id,
            key: self.outcome(id).key.expect("an outdated job has a key"),
            stage: stage.name.clone(),
            work: Work::of(&stage.action).expect("a `select` has no outdated job"),
            spec: job.spec.clone(),
            environment: self.environment(id).cloned(),
            inputs: job.inputs.iter().map(|(name, it)| (name.clone(), supply(name, it))).collect(),
            fields: self.fields(id, &files),
            files,
            force: self.is_forced(id),
            is_accepted: self.is_accepted(id),
            first: true,
            umask: None,
        }
    }
}
