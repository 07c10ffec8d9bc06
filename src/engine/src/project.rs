//! A pipeline with its cache and the command line's choices: the way in to `plan` and `run`.

use crate::{
    Estimate, Event, Outcome, Published, Status,
    cluster::{Calls, Cluster, Site, strays},
    disk,
    execute::{Device, Devices, Executor, Local, Probe, Protection, Venue, Watchers},
    history::{Counts, History, Run},
    pipeline::{Action, Input, JobId, Pipeline, Stage, StageId},
    publish::{self, Home},
    resolve::{
        Resolver,
        frontier::{Frontier, upstream},
    },
    run_page::{Snapshot, Writer},
    schedule::{Capacity, Forecast, Scheduler},
    seen::Checker,
    snapshots,
    sources::Sources,
    store::{Store, Workspace},
};
use anyhow::{Context, Result, bail};
use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, Scope},
};

/// The most threads that hash files and look keys up. More would only wait for the disk.
const READERS: usize = 8;

/// Every job's outcome, and the error of the cache's own that cut the run short.
type Scheduled = (Vec<Outcome>, Option<anyhow::Error>);

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The stages to bring up to date, with what they need. None means all.
    pub targets: Vec<String>,
    /// All of the machine's by default.
    pub cores: Option<usize>,
    pub keep_going: bool,
    pub force: Vec<String>,
    pub accept: Vec<String>,
    pub cache: Option<PathBuf>,
    pub reports: Option<PathBuf>,
    /// Without one, every job runs on this machine.
    pub site: Option<Site>,
    pub device: Device,
    /// Without one, built-ins use no GPU.
    pub probe: Option<Probe>,
}

pub struct Project<'a> {
    pub pipeline: &'a Pipeline,
    pub store: Store,
    pub cores: usize,
    pub(crate) history: History,
    pub(crate) sources: Arc<Sources>,
    pub(crate) reports: PathBuf,
    /// By job: whether it is part of this run.
    pub(crate) selected: Vec<bool>,
    pub(crate) keep_going: bool,
    site: Option<Site>,
    devices: Devices,
    force: Vec<StageId>,
    accept: Vec<StageId>,
}

pub struct Plan {
    /// By job.
    pub outcomes: Vec<Outcome>,
    /// If every job that waits has to run.
    pub estimate: Estimate,
}

pub struct Finished {
    /// By job.
    pub outcomes: Vec<Outcome>,
    pub counts: Counts,
    pub seconds: f64,
    pub interrupted: bool,
    pub published: Option<Published>,
    /// The page that describes this run, if one was written.
    pub page: Option<PathBuf>,
    /// To a cluster's scheduler.
    pub calls: Option<Calls>,
    /// What went wrong outside any job.
    pub error: Option<anyhow::Error>,
}

impl<'a> Project<'a> {
    pub fn open(pipeline: &'a Pipeline, options: &Options) -> Result<Self> {
        let stages = |names: &[String]| {
            names.iter().map(|name| Self::stage(pipeline, name)).collect::<Result<Vec<_>>>()
        };
        let targets = stages(&options.targets)?;
        let jobs = (0..pipeline.jobs.len() as u32).map(JobId);
        let wanted =
            jobs.filter(|&job| targets.is_empty() || targets.contains(&pipeline.job(job).stage));
        let store =
            Store::at(&options.cache.clone().unwrap_or_else(|| pipeline.root.join("cache")))?;
        let reports = std::path::absolute(
            options.reports.clone().unwrap_or_else(|| pipeline.root.join("reports")),
        )?;
        let history = History::of(&store, &pipeline.file);
        let cores = options.cores.unwrap_or_else(crate::machine::cores).max(1);
        // This fails only where the process has a pool already, which then serves.
        rayon::ThreadPoolBuilder::new().num_threads(cores.min(READERS)).build_global().ok();
        let uses_gpus = |stage: &Stage| matches!(stage.action, Action::Builtin(it) if it.gpu);
        let probe = options
            .probe
            .filter(|_| options.device == Device::Cuda || pipeline.stages.iter().any(uses_gpus));
        Ok(Self {
            pipeline,
            cores,
            sources: Arc::new(Sources::new(&pipeline.root, &reports, &history.memo())),
            selected: upstream(pipeline, wanted.map(|job| pipeline.node(Input::Job(job)))),
            keep_going: options.keep_going,
            site: options.site.clone().map(|site| Site { device: options.device, ..site }),
            devices: Devices::new(options.device, probe),
            force: stages(&options.force)?,
            accept: stages(&options.accept)?,
            store,
            history,
            reports,
        })
    }

    pub fn stage(pipeline: &Pipeline, name: &str) -> Result<StageId> {
        let names = || pipeline.stages.iter().map(|stage| stage.name.as_str());
        match (names().position(|it| it == name), pipe_api::nearest(name, names())) {
            (Some(index), _) => Ok(StageId(index as u32)),
            (None, Some(near)) => bail!("unknown stage `{name}`; did you mean `{near}`?"),
            (None, None) => bail!(
                "unknown stage `{name}`; expected one of: {}",
                names().collect::<Vec<_>>().join(", ")
            ),
        }
    }

    /// The targets' jobs and those that they need, each after its inputs.
    pub fn jobs(&self) -> impl Iterator<Item = JobId> + use<'_> {
        (0..).zip(&self.selected).filter(|(_, selected)| **selected).map(|(job, _)| JobId(job))
    }

    pub(crate) fn is_forced(&self, job: JobId) -> bool {
        self.force.contains(&self.pipeline.job(job).stage)
    }

    pub(crate) fn is_accepted(&self, job: JobId) -> bool {
        self.accept.contains(&self.pipeline.job(job).stage)
    }

    pub(crate) fn checker(&self) -> Checker<'_> {
        Checker::new(&self.store, &self.sources, self.site.as_ref().map(|it| it.setup.as_str()))
    }

    /// The reason of a job that shares its key with `leader`.
    pub(crate) fn same_as(&self, leader: JobId) -> String {
        format!("the same work as {}", self.pipeline.name(leader))
    }

    /// Says what a run would do. It makes no cache, and changes no entry.
    pub fn plan(&self) -> Result<Plan> {
        let mut resolver = Resolver::new(self, None)?;
        let mut frontier = Frontier::new(self.pipeline, &self.selected);
        while let Some(wave) = frontier.wave() {
            resolver.resolve(&wave)?;
            wave.into_iter().for_each(|job| frontier.settle(job));
        }
        let (mut leaders, mut left) = (HashMap::new(), Vec::new());
        for job in self.jobs() {
            if resolver.outcome(job).status == Status::Cached {
                continue;
            }
            match resolver.outcome(job).key.map(|key| *leaders.entry(key).or_insert(job)) {
                Some(leader) if leader != job => {
                    resolver.outcome_mut(job).reason = Some(self.same_as(leader))
                }
                _ => {
                    resolver.outcome_mut(job).seconds = resolver.seconds(job);
                    left.push((job, resolver.outcome(job).seconds));
                }
            }
        }
        let estimate = Forecast::new(
            self.pipeline,
            self.cores + self.site.as_ref().map_or(0, |it| it.max_jobs),
            left.into_iter(),
        )
        .whole();
        Ok(Plan { outcomes: resolver.outcomes, estimate })
    }

    /// Runs what is outdated and publishes. An error means that no job was started. Once
    /// `interrupt` is set, the running jobs are stopped.
    pub fn run(&self, interrupt: &AtomicBool, tell: &mut dyn FnMut(Event)) -> Result<Finished> {
        let started = disk::now();
        Protection::best()?;
        match &self.site {
            Some(site) => site.admit(self.pipeline, self.jobs())?,
            None => self.devices.admit()?,
        }
        let workspace = Workspace::open(&self.store)?;
        let home = OnceLock::new();
        let ((outcomes, error), calls) = thread::scope(|scope| {
            let (mut writer, mut is_first) = (None, true);
            self.schedule(&workspace, interrupt, &mut |event| {
                if let Event::Progress(progress) = &event {
                    let snapshot =
                        || snapshots::take(self.pipeline, self.jobs(), started, progress);
                    if std::mem::take(&mut is_first) {
                        writer = self.open_page(scope, &workspace, &home, snapshot(), tell);
                    } else if let Some(writer) = &mut writer {
                        writer.refresh(snapshot);
                    }
                }
                tell(event);
            })
        })?;
        self.save_memo(&workspace);
        crate::failures::settle(self, &outcomes);
        let warnings = strays(&workspace).into_iter().chain(self.warnings(&outcomes));
        warnings.for_each(|warning| tell(Event::Warning(warning)));

        let mut finished = Finished {
            counts: Counts::of(self.jobs().map(|job| &outcomes[job.0 as usize])),
            outcomes,
            seconds: disk::now() - started,
            interrupted: interrupt.load(Ordering::Relaxed),
            published: None,
            page: None,
            calls,
            error,
        };
        if let Err(error) = self.record(&workspace, &finished, started) {
            tell(Event::Warning(format!("{error:#}")));
        }
        if !finished.interrupted {
            match workspace.outside(|| {
                publish::publish(self, &workspace, &mut finished, started, home.get(), tell)
            }) {
                Ok(published) => finished.published = published,
                Err(error) => drop(finished.error.get_or_insert(error)),
            }
        }
        if let Some(home) = home.get() {
            match home.close(finished.page.as_deref(), || {
                publish::ended_page(self, &finished, started, false)
            }) {
                Ok(page) => finished.page = Some(page),
                Err(error) => tell(Event::Warning(format!("cannot write the run's page: {error}"))),
            }
        }
        Ok(finished)
    }

    /// Takes each job to its end, on this machine or on the cluster.
    fn schedule(
        &self,
        workspace: &Workspace,
        interrupt: &AtomicBool,
        tell: &mut dyn FnMut(Event),
    ) -> Result<(Scheduled, Option<Calls>)> {
        let capacity =
            Capacity::detect(self.pipeline, self.cores, self.site.as_ref().map(|it| it.max_jobs));
        let scheduler = Scheduler::new(self, workspace, capacity, tell)?;
        self.save_memo(workspace);
        let watchers = Watchers::new(self.store.top(), &self.store.checkpoints());
        let venue = &Venue::new(&workspace.scratch, &self.sources, &self.devices, watchers);
        let run = |executor: &mut dyn Executor| scheduler.run(executor, interrupt);
        Ok(match &self.site {
            None => (Local::with(workspace, venue, |local| run(local)), None),
            Some(site) => {
                let (ran, calls) = Cluster::with(site, workspace, venue, run);
                (ran, Some(calls))
            }
        })
    }

    /// Starts the live page, before any job. A run goes on without one if it cannot be written.
    fn open_page<'scope, 'w>(
        &self,
        scope: &'scope Scope<'scope, '_>,
        workspace: &'w Workspace,
        home: &'scope OnceLock<Home<'w>>,
        snapshot: Snapshot,
        tell: &mut dyn FnMut(Event),
    ) -> Option<Writer> {
        // Publishing reports a folder that cannot be claimed.
        let folder = workspace.outside(|| publish::claim_folder(self, tell)).ok().flatten();
        let found = Home::find(workspace, folder, self.history.folder()).ok()?;
        let home = home.get_or_init(|| found);
        let (writer, first) = Writer::start(scope, snapshot, |page| home.write(page));
        match first {
            Ok(path) => tell(Event::Page(&path)),
            Err(error) => tell(Event::Warning(format!("cannot write the run's page: {error}"))),
        }
        Some(writer)
    }

    /// What the built-ins that have just run want the user to know.
    fn warnings(&self, outcomes: &[Outcome]) -> Vec<String> {
        let of_job = |job: JobId| {
            let (outcome, pipeline) = (&outcomes[job.0 as usize], self.pipeline);
            let is_builtin =
                matches!(pipeline.stage(pipeline.job(job).stage).action, Action::Builtin(_));
            let entry =
                outcome.entry.as_ref().filter(|_| is_builtin && outcome.status == Status::Ran)?;
            let text =
                std::fs::read_to_string(self.store.path(entry).join(pipe_api::WARNINGS)).ok()?;
            Some(Vec::from_iter(text.lines().map(|line| format!("{}: {line}", pipeline.name(job)))))
        };
        self.jobs().filter_map(of_job).flatten().collect()
    }

    fn save_memo(&self, workspace: &Workspace) {
        if let Some(memo) = self.sources.news() {
            // If this fails, the next run reads the files again.
            disk::replace(&self.history.memo(), &workspace.temporary(), &memo).ok();
        }
    }

    fn record(&self, workspace: &Workspace, finished: &Finished, started: f64) -> Result<()> {
        let append = |jobs| {
            self.history.append(&Run {
                number: 0,
                started,
                seconds: finished.seconds,
                name: self.pipeline.publish_name.clone(),
                params: self.pipeline.params.clone(),
                counts: finished.counts,
                interrupted: finished.interrupted,
                jobs,
            })
        };
        let jobs = self.history.save_jobs(workspace, self.pipeline, &finished.outcomes);
        jobs.and_then(append).context("cannot add this run to the history")
    }
}
