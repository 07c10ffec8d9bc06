//! A pipeline with its cache and the command line's choices: the way in to `plan` and `run`.

use crate::{
    Estimate, Event, Finished, Ledger, Outcome, Status,
    cluster::{Calls, Cluster, strays},
    context::Context,
    disk,
    execute::{Building, Device, Devices, Executor, Local, Probe, Protection, Venue, Watchers},
    history::{Counts, History, Revision, Run},
    pipeline::{Action, Growth, JobId, Loaded, Pipeline, Stage, StageId},
    publish::{self, Home},
    remote::{Choice, Remote},
    resolve::{Resolver, Share, Walk},
    run_page::{Snapshot, Writer},
    schedule::{Capacity, Forecast, Scheduler},
    site::Site,
    snapshots,
    sources::Sources,
    store::{Store, Workspace},
};
use anyhow::{Context as _, Result};
use std::{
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
type Scheduled = (Ledger, Option<anyhow::Error>);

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
    pub remote: Choice,
    /// Whether every result is to be fetched from the remote, and not only those that are needed.
    pub wants_all: bool,
    /// Once it is set, transfers to and from the remote are given up.
    pub interrupt: Option<&'static AtomicBool>,
    /// Without one, every job runs on this machine.
    pub site: Option<Site>,
    pub device: Device,
    /// Without one, built-ins use no GPU.
    pub probe: Option<Probe>,
    /// Whether a plan takes a job that failed in a past run to have failed, so that it knows the
    /// jobs that the run went on to.
    pub recalls_failures: bool,
}

pub struct Project {
    pub(crate) context: Context,
    targets: Vec<StageId>,
    site: Option<Site>,
    pub(crate) devices: Devices,
}

pub struct Plan {
    pub ledger: Ledger,
    /// If every job that waits has to run.
    pub estimate: Estimate,
}

impl Project {
    pub fn open(pipeline: &Pipeline, options: &Options) -> Result<Self> {
        let stages = |names: &[String]| {
            names.iter().map(|name| pipeline.find_stage(name)).collect::<Result<Vec<_>>>()
        };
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
            targets: stages(&options.targets)?,
            context: Context {
                sources: Arc::new(Sources::new(&pipeline.root, &reports, &history.memo())),
                remote: Remote::new(&options.remote, &store, options.interrupt),
                wants_all: options.wants_all,
                keep_going: options.keep_going,
                force: stages(&options.force)?,
                accept: stages(&options.accept)?,
                setup: options.site.as_ref().map(|site| site.setup.clone()),
                failed: if options.recalls_failures {
                    history.failures()
                } else {
                    Default::default()
                },
                cores,
                store,
                history,
                reports,
            },
            site: options.site.clone().map(|site| Site { device: options.device, ..site }),
            devices: Devices::new(options.device, probe),
        })
    }

    pub fn store(&self) -> &Store {
        &self.context.store
    }

    pub fn cores(&self) -> usize {
        self.context.cores
    }

    pub(crate) fn walk<'a>(
        &'a self,
        pipeline: Pipeline,
        growth: Option<Box<dyn Growth>>,
        workspace: Option<&'a Workspace>,
    ) -> Result<Walk<'a>> {
        Ok(Walk::new(
            Resolver::new(&self.context, Ledger::new(pipeline, self.targets.clone()), workspace)?,
            growth,
        ))
    }

    /// Says what a run would do, as far as that is known. It makes no cache, and changes no entry.
    pub fn plan(&self, Loaded { pipeline, growth }: Loaded) -> Result<Plan> {
        let mut walk = self.walk(pipeline, growth, None)?;
        walk.finish(&mut drop)?;
        let (mut resolver, mut left) = (walk.resolver, Vec::new());
        for job in Vec::from_iter(resolver.ledger.jobs()) {
            let status = resolver.outcome(job).status;
            if status == Status::Outdated
                && let Share::Follows(leader) = resolver.share(job)
            {
                resolver.outcome_mut(job).reason = Some(resolver.same_as(leader));
            } else if matches!(status, Status::Outdated | Status::Waiting) {
                resolver.outcome_mut(job).seconds = resolver.seconds(job);
                left.push((job, resolver.outcome(job).seconds));
            }
        }
        let mut forecast =
            Forecast::new(self.cores() + self.site.as_ref().map_or(0, |it| it.max_jobs));
        forecast.expect(&resolver.ledger, left.into_iter());
        Ok(Plan { estimate: forecast.whole(&resolver.ledger.pipeline), ledger: resolver.ledger })
    }

    /// Runs what is outdated and publishes. An error means that no job was started. Once
    /// `interrupt` is set, the running jobs are stopped.
    pub fn run(
        &self,
        loaded: Loaded,
        interrupt: &AtomicBool,
        tell: &mut dyn FnMut(&Ledger, Event),
    ) -> Result<Finished> {
        let (context, started) = (&self.context, disk::now());
        let root = &loaded.pipeline.root;
        let outputs = vec![
            root.join("cache"),
            root.join("reports"),
            self.store().top().into(),
            context.reports.clone(),
        ];
        let revision = Revision::look_up(root.clone(), outputs);
        Protection::best()?;
        if self.site.is_none() {
            self.devices.admit()?;
        }
        let (workspace, home) = (Workspace::open(&context.store)?, OnceLock::new());
        let ((ledger, error), calls) = thread::scope(|scope| {
            let (mut writer, mut is_first) = (None, true);
            self.schedule(loaded, &workspace, interrupt, &mut |ledger, event| {
                if let Event::Progress(progress) = &event {
                    let snapshot = || snapshots::take(ledger, started, progress);
                    if std::mem::take(&mut is_first) {
                        writer = self.open_page(
                            scope,
                            &workspace,
                            &home,
                            (ledger, snapshot()),
                            &mut |it| tell(ledger, it),
                        );
                    } else if let Some(writer) = &mut writer {
                        writer.refresh(snapshot);
                    }
                }
                tell(ledger, event);
            })
        })?;
        self.save_memo(&workspace);
        crate::failures::settle(context, &ledger);
        let mut warnings =
            Vec::from_iter(strays(&workspace).into_iter().chain(self.warnings(&ledger)));

        let mut finished = Finished {
            counts: Counts::of(ledger.outcomes().map(|it| it.1)),
            ledger,
            seconds: disk::now() - started,
            interrupted: interrupt.load(Ordering::Relaxed),
            published: None,
            page: None,
            calls,
            error,
        };
        warnings.extend(
            self.record(&workspace, &finished, started, revision())
                .err()
                .map(|error| format!("{error:#}")),
        );
        if !finished.interrupted {
            let publish = || {
                publish::publish(
                    context,
                    &workspace,
                    &mut finished,
                    started,
                    home.get(),
                    &mut |it| warnings.push(it),
                )
            };
            match workspace.outside(publish) {
                Ok(published) => finished.published = published,
                Err(error) => drop(finished.error.get_or_insert(error)),
            }
        }
        if let Some(home) = home.get() {
            match home.close(finished.page.as_deref(), || {
                publish::ended_page(context, &finished, started, false)
            }) {
                Ok(page) => finished.page = Some(page),
                Err(error) => warnings.push(format!("cannot write the run's page: {error}")),
            }
        }
        warnings.into_iter().for_each(|warning| tell(&finished.ledger, Event::Warning(warning)));
        Ok(finished)
    }

    /// Takes each job to its end, on this machine or on the cluster.
    fn schedule(
        &self,
        Loaded { pipeline, growth }: Loaded,
        workspace: &Workspace,
        interrupt: &AtomicBool,
        tell: &mut dyn FnMut(&Ledger, Event),
    ) -> Result<(Scheduled, Option<Calls>)> {
        let capacity = Capacity {
            cores: self.cores(),
            places: self.site.as_ref().map(|it| it.max_jobs),
            ..Capacity::default()
        };
        let admit = |pipeline: &Pipeline, jobs: &[JobId]| {
            self.site.iter().try_for_each(|site| site.admit(pipeline, jobs.iter().copied()))
        };
        let scheduler = Scheduler::new(
            self.walk(pipeline, growth, Some(workspace))?,
            workspace,
            capacity,
            &admit,
            tell,
        )?;
        self.save_memo(workspace);
        let watchers = Watchers::new(self.store().top(), &self.store().checkpoints());
        let venue = &Venue::new(&workspace.scratch, &self.context.sources, &self.devices, watchers);
        let run = |executor: &mut dyn Executor| {
            Building::with(executor, workspace, venue, |executor| {
                scheduler.run(executor, interrupt)
            })
        };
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
        (ledger, snapshot): (&Ledger, Snapshot),
        tell: &mut dyn FnMut(Event),
    ) -> Option<Writer> {
        // Publishing reports a folder that cannot be claimed.
        let folder = workspace
            .outside(|| {
                publish::claim_folder(&self.context, ledger, &mut |it| tell(Event::Warning(it)))
            })
            .ok()
            .flatten();
        let found = Home::find(workspace, folder, self.context.history.folder()).ok()?;
        let home = home.get_or_init(|| found);
        let (writer, first) = Writer::start(scope, snapshot, |page| home.write(page));
        match first {
            Ok(path) => tell(Event::Page(&path)),
            Err(error) => tell(Event::Warning(format!("cannot write the run's page: {error}"))),
        }
        Some(writer)
    }

    /// What the built-ins that have just run want the user to know.
    fn warnings(&self, ledger: &Ledger) -> Vec<String> {
        let of_job = |(job, outcome): (JobId, &Outcome)| {
            let pipeline = &ledger.pipeline;
            let is_builtin =
                matches!(pipeline.stage(pipeline.job(job).stage).action, Action::Builtin(_));
            let entry =
                outcome.entry.as_ref().filter(|_| is_builtin && outcome.status == Status::Ran)?;
            let text =
                std::fs::read_to_string(self.store().path(entry).join(pipe_api::WARNINGS)).ok()?;
            Some(Vec::from_iter(text.lines().map(|line| format!("{}: {line}", pipeline.name(job)))))
        };
        ledger.outcomes().filter_map(of_job).flatten().collect()
    }

    fn save_memo(&self, workspace: &Workspace) {
        if let Some(memo) = self.context.sources.news() {
            // If this fails, the next run reads the files again.
            disk::replace(&self.context.history.memo(), &workspace.temporary(), &memo).ok();
        }
    }

    fn record(
        &self,
        workspace: &Workspace,
        finished: &Finished,
        started: f64,
        git: Option<Revision>,
    ) -> Result<()> {
        self.context.history.save_listings(workspace, &finished.ledger, &self.context.sources);
        let publishing = finished.ledger.pipeline.stages.iter().filter(|stage| stage.publish);
        let append = |jobs| {
            self.context.history.append(&Run {
                number: 0,
                started,
                seconds: finished.seconds,
                name: finished.ledger.pipeline.publish_name.clone(),
                params: finished.ledger.pipeline.params.clone(),
                counts: finished.counts,
                interrupted: finished.interrupted,
                git,
                publishing: Some(publishing.map(|stage| stage.name.clone()).collect()),
                jobs,
                failed: finished
                    .ledger
                    .outcomes()
                    .filter(|it| it.1.status == Status::Failed)
                    .filter_map(|it| it.1.key)
                    .collect(),
            })
        };
        let jobs = self.context.history.save_jobs(workspace, &finished.ledger);
        jobs.and_then(append).context("cannot add this run to the history")
    }
}
