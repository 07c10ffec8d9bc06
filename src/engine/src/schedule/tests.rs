//! The scheduler against an executor that runs nothing, on a clock of its own.

use super::*;
use crate::{
    Failure, Options, Project,
    execute::Grant,
    language::{self, Overrides},
    pipeline::Pipeline,
    store::Artifact,
    testing::BUILTINS,
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::collections::{BTreeMap, HashSet};

const MEMORY: u64 = 4 << 30;

struct Active {
    task: Task,
    gpus: Vec<String>,
    /// Seconds of work to go, on the cores that it asked for.
    left: u64,
    offered: usize,
    taken: usize,
}

/// Each poll is one second. A job takes its `seconds` setting, and fails its first `fails` tries.
struct Fake<'a> {
    pipeline: &'a Pipeline,
    capacity: Capacity,
    clock: u64,
    active: BTreeMap<JobId, Active>,
    tries: HashMap<JobId, u64>,
    ended: HashSet<Digest>,
    /// Such as `3 a+2`: at second 3, `a` started on or changed to 2 cores.
    trace: Vec<String>,
    interrupt: (&'a AtomicBool, Option<u64>),
    stopping: bool,
}

impl Fake<'_> {
    fn check(&self) {
        let active = || self.active.values();
        assert!(
            active().map(|it| it.taken).sum::<usize>() <= self.capacity.cores,
            "{:?}",
            self.trace
        );
        assert!(active().map(|it| it.task.spec.resources.memory).sum::<u64>() <= MEMORY);
        let gpus: Vec<_> = active().flat_map(|it| &it.gpus).collect();
        assert_eq!(gpus.len(), gpus.iter().collect::<HashSet<_>>().len());
    }
}

impl Executor for Fake<'_> {
    fn start(&mut self, task: Task, Grant { cores, gpus }: Grant) {
        assert!(!self.stopping && !self.ended.contains(&task.key));
        assert!(self.active.values().all(|it| it.task.key != task.key));
        assert_eq!(gpus.len(), task.spec.resources.gpus);
        self.trace.push(format!("{} {}+{cores}", self.clock, self.pipeline.name(task.job)));
        let left = task.spec.settings["seconds"].as_u64().unwrap_or(1);
        self.active.insert(task.job, Active { task, gpus, left, offered: cores, taken: cores });
        self.check();
    }

    fn offer(&mut self, job: JobId, cores: usize) -> usize {
        let active = self.active.get_mut(&job).unwrap();
        active.offered = cores;
        cores.max(active.taken)
    }

    fn poll(&mut self, _: Duration) -> Vec<Ended> {
        self.clock += 1;
        self.interrupt
            .0
            .store(self.interrupt.1.is_some_and(|at| self.clock >= at), Ordering::Relaxed);
        for (&job, active) in &mut self.active {
            active.left -= 1;
            if active.left > 0
                && std::mem::replace(&mut active.taken, active.offered) != active.offered
            {
                self.trace.push(format!(
                    "{} {}+{}",
                    self.clock,
                    self.pipeline.name(job),
                    active.taken
                ));
            }
        }
        self.check();
        let over = self.active.extract_if(.., |_, active| active.left == 0 || self.stopping);
        let end = |(job, Active { task, .. }): (JobId, Active)| {
            let tries = *self.tries.entry(job).and_modify(|tries| *tries += 1).or_insert(1);
            let ending = if self.stopping {
                Ending::Interrupted
            } else if tries <= task.spec.settings["fails"].as_u64().unwrap_or(0) {
                Ending::Failed(Failure::new("as asked"))
            } else {
                self.ended.insert(task.key);
                let (key, artifact) = (task.key, Artifact::default());
                Ending::Done(Entry {
                    seen: Box::default(),
                    manifest: None,
                    key,
                    result: "000".into(),
                    artifact,
                    seconds: 1.0,
                    accepted: false,
                    unsynced: None,
                })
            };
            Ended { job, ending, seconds: 1.0 }
        };
        over.map(end).collect()
    }

    fn steps(&self, _: JobId) -> Option<(u64, u64)> {
        None
    }

    fn interrupt(&mut self) {
        self.stopping = true;
    }
}

#[derive(Default)]
struct Scenario {
    cores: usize,
    keep_going: bool,
    interrupt_at: Option<u64>,
    /// Whether each job's `seconds` are known from a past run.
    known: bool,
}

fn on(cores: usize) -> Scenario {
    Scenario { cores, ..Scenario::default() }
}

impl Scenario {
    /// Gives the trace and each job's status. The machine has 4 GiB and two GPUs.
    fn play(&self, stages: &str) -> (String, BTreeMap<String, Status>) {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("p.yaml");
        std::fs::write(&file, format!("stages:{stages}")).unwrap();
        let load = || {
            language::load(&file, &Overrides::default(), BUILTINS)
                .unwrap_or_else(|it| panic!("{it}"))
                .pipeline
        };
        let pipeline = &load();
        let options =
            Options { cores: Some(self.cores), keep_going: self.keep_going, ..Options::default() };
        let project = Project::open(pipeline, &options).unwrap();
        let workspace = Workspace::open(project.store()).unwrap();
        let capacity = Capacity {
            cores: self.cores,
            memory: Some(MEMORY),
            gpus: Some(vec!["0".into(), "1".into()]),
            places: None,
        };
        let (interrupt, mut ignore) = (AtomicBool::new(false), |_: &Ledger, _: Event| ());
        let mut fake = Fake {
            pipeline,
            capacity: capacity.clone(),
            clock: 0,
            active: BTreeMap::new(),
            tries: HashMap::new(),
            ended: HashSet::new(),
            trace: Vec::new(),
            interrupt: (&interrupt, self.interrupt_at),
            stopping: false,
        };
        let walk = project.walk(load(), None, Some(&workspace)).unwrap();
        let mut scheduler =
            Scheduler::new(walk, &workspace, capacity, &|_, _| Ok(()), &mut ignore).unwrap();
        if self.known {
            let ledger = scheduler.walk.ledger();
            let past =
                ledger.jobs().map(|job| (job, pipeline.job(job).spec.settings["seconds"].as_f64()));
            scheduler.forecast = Forecast::new(self.cores);
            scheduler.forecast.expect(ledger, past);
        }
        let (ledger, error) = scheduler.run(&mut fake, &interrupt);
        assert!(error.is_none() && fake.active.is_empty());
        (
            fake.trace.join(", "),
            ledger.outcomes().map(|(job, it)| (pipeline.name(job), it.status)).collect(),
        )
    }
}

#[test]
fn the_longest_remaining_path_goes_first() {
    let stages = "
  alone: {run: alone, with: {seconds: 5}}
  head: {run: head, with: {seconds: 1}, matrix: {i: [1]}}
  tail: {run: tail, with: {seconds: 2}, inputs: {head: head}, gather: all}";
    assert_eq!(on(1).play(stages).0, "0 head[i=1]+1, 1 alone+1, 6 tail+1");
    assert_eq!(
        Scenario { known: true, ..on(1) }.play(stages).0,
        "0 alone+1, 5 head[i=1]+1, 6 tail+1"
    );
}

#[test]
fn a_first_run_soon_knows_its_time_left_though_stages_and_labels_differ_in_cost() {
    let stages = "
  train:
    run: train $size
    matrix: {size: {a: 2, b: 4, c: 12, d: 14}, model: [x, y], seed: [0, 1, 2, 3, 4]}
    with: {seconds: $size}
  score: {run: score $size $model $seed, inputs: {model_: train}, with: {seconds: $size}}";
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("p.yaml");
    std::fs::write(&file, format!("stages:{stages}")).unwrap();
    let ledger = Ledger::new(
        language::load(&file, &Overrides::default(), BUILTINS).unwrap().pipeline,
        Vec::new(),
    );
    let pipeline = &ledger.pipeline;
    let jobs = || (0..80).map(JobId);
    let seconds = |job| pipeline.job(job).spec.settings["seconds"].as_f64().unwrap();

    let mut forecast = Forecast::new(1);
    forecast.expect(&ledger, jobs().map(|job| (job, None)));
    let mut left: f64 = jobs().map(seconds).sum();
    let trace = on(1).play(stages).0;
    for (done, start) in (1..=40).zip(trace.split(", ")) {
        let job = jobs().find(|&job| start.contains(&pipeline.name(job))).unwrap();
        forecast.remove(job);
        forecast.learn(job, seconds(job));
        left -= seconds(job);
        let Estimate { seconds, unknown } = forecast.left(&[]);
        assert!(
            done < 8 || unknown == 0 && (seconds / left - 1.0).abs() < 0.2,
            "after {done} jobs: {seconds} s and {unknown} unknown, for {left} s"
        );
    }
}

#[test]
fn a_job_waits_for_memory_or_a_gpu_while_one_that_fits_passes_it() {
    let stages = "
  big: {run: big, matrix: {i: [1, 2]}, memory: 3GiB}
  gpu: {run: gpu, matrix: {i: [1, 2, 3]}, gpus: 1}
  small: {run: small}";
    assert_eq!(
        on(8).play(stages).0,
        "0 big[i=1]+1, 0 gpu[i=1]+1, 0 gpu[i=2]+1, 0 small+1, 1 big[i=2]+1, 1 gpu[i=3]+1"
    );
}

#[test]
fn a_retry_waits_for_the_more_memory_that_it_asks_for() {
    let stages = "
  grows: {run: grows, memory: [1GiB, 3GiB], retries: 1, with: {fails: 1}}
  other: {run: other, memory: 2GiB, with: {seconds: 4}}";
    assert_eq!(on(2).play(stages).0, "0 grows+1, 0 other+1, 4 grows+1");
}

#[test]
fn a_stage_at_its_limit_of_jobs_lets_others_pass() {
    let stages = "
  few: {run: few $i, matrix: {i: [1, 2, 3]}, max_jobs: 2}
  other: {run: other}";
    assert_eq!(on(8).play(stages).0, "0 few[i=1]+1, 0 few[i=2]+1, 0 other+1, 1 few[i=3]+1");
}

#[test]
fn idle_cores_are_lent_to_a_built_in_and_recalled_for_ready_jobs() {
    let stages = "
  long: {uses: toy, with: {seconds: 9}}
  gate: {run: gate, with: {seconds: 2}}
  next: {run: next, matrix: {i: [1, 2]}, inputs: {gate: gate}}";
    assert_eq!(
        on(4).play(stages).0,
        "0 gate+1, 0 long+3, 2 next[i=1]+1, 3 long+1, 3 next[i=2]+1, 4 long+3, 5 long+4"
    );
}

#[test]
fn idle_cores_are_shared_evenly_but_not_with_a_job_that_states_its_cores() {
    let stages = "
  free: {uses: toy, matrix: {i: [1, 2]}, with: {steps: $i}}
  fixed: {uses: toy, cores: 2, with: {steps: 3}}";
    assert_eq!(on(7).play(stages).0, "0 free[i=1]+3, 0 free[i=2]+2, 0 fixed+2");
}

#[test]
fn jobs_with_one_key_share_its_result_or_its_failure() {
    let twins = |with: &str| {
        on(2).play(&format!("\n  a: {{run: x, with: {with}}}\n  b: {{run: x, with: {with}}}"))
    };
    let statuses = |(trace, statuses): (String, BTreeMap<_, _>)| {
        (trace, statuses.into_values().collect::<Vec<_>>())
    };
    assert_eq!(statuses(twins("{}")), ("0 a+1".into(), vec![Status::Ran, Status::Cached]));
    assert_eq!(statuses(twins("{fails: 1}")), ("0 a+1".into(), vec![Status::Failed; 2]));
}

#[test]
fn a_failure_that_no_partial_gatherer_absorbs_stops_those_too() {
    let stages = "
  bad: {run: bad, with: {fails: 1}}
  a: {run: a, matrix: {i: [1]}}
  all: {run: all, inputs: {a: a}, gather: all, partial: true}";
    assert_eq!(on(2).play(stages).1["all"], Status::Skipped);
    assert_eq!(Scenario { keep_going: true, ..on(2) }.play(stages).1["all"], Status::Ran);
}

#[test]
fn an_interruption_starts_nothing_and_retries_nothing() {
    let (trace, statuses) = Scenario { interrupt_at: Some(2), ..on(1) }
        .play("\n  a: {run: a, matrix: {i: [1, 2]}, retries: 9, with: {fails: 9}}");
    assert_eq!(trace, "0 a[i=1]+1, 1 a[i=1]+1");
    assert_eq!(statuses["a[i=2]"], Status::Skipped);
}

#[test]
fn random_pipelines_stay_within_the_machine_and_settle_every_job_as_its_inputs_say() {
    for seed in 0..60 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let (mut yaml, mut expected) = (String::new(), Vec::new());
        for stage in 0..8 {
            let inputs: Vec<usize> = (0..stage).filter(|_| random.random_bool(0.25)).collect();
            let mut draw = |below: u64| random.random_range(0..below);
            let (seconds, fails, retries) = (1 + draw(4), draw(6).saturating_sub(3), draw(2));
            if inputs.is_empty() && draw(2) == 0 {
                yaml += &format!(
                    "\n  s{stage}: {{uses: toy, with: {{seconds: {}, steps: {stage}}}}}",
                    3 * seconds
                );
                expected.push(Status::Ran);
                continue;
            }
            let names: Vec<_> = inputs.iter().map(|input| format!("in{input}: s{input}")).collect();
            yaml += &format!(
                "\n  s{stage}: {{run: s{stage}, inputs: {{{}}}, with: {{seconds: {seconds}, fails: {fails}}}, retries: {retries}, cores: {}, memory: {}GiB, gpus: {}}}",
                names.join(", "),
                1 + draw(5),
                1 + draw(3),
                draw(3),
            );
            expected.push(match inputs.iter().all(|&input| expected[input] == Status::Ran) {
                false => Status::Skipped,
                true if fails > retries => Status::Failed,
                true => Status::Ran,
            });
        }
        let scenario = Scenario { keep_going: true, ..on(random.random_range(1..7)) };
        assert_eq!(scenario.play(&yaml).1.into_values().collect::<Vec<_>>(), expected, "{yaml}");
    }
}
