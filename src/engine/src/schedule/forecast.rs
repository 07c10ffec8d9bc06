//! How long the jobs that are left will take: for their order, and for the time left.

use crate::{
    Ledger,
    pipeline::{Input, JobId, Pipeline},
};

/// The seconds that a job without a past counts for in the order.
const UNKNOWN: f64 = 1.0;
/// Of a stage with more than twice as many jobs without a past, this many go first, with what they
/// need. So the time left soon covers that stage, and a fault in it shows early.
const SAMPLES: usize = 4;
/// The seconds that a sample counts for in the order.
const URGENT: f64 = 1e7;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    pub seconds: f64,
    /// How many jobs it leaves out, because nothing like them has run. A stage whose jobs are not
    /// known yet counts as one.
    pub unknown: usize,
}

/// For each job, the seconds on the longest path from its start to the end of the run.
pub fn remaining_paths(pipeline: &Pipeline, seconds: impl Fn(JobId) -> f64) -> Vec<f64> {
    let graph = &pipeline.graph;
    let mut paths = vec![0.0; graph.node_count()];
    for node in graph.node_indices().rev() {
        let after = graph.neighbors(node).map(|next| paths[next.index()]).fold(0.0, f64::max);
        paths[node.index()] = match graph[node] {
            Input::Job(job) => seconds(job) + after,
            Input::Gathered(_) => after,
        };
    }
    pipeline.job_nodes.iter().map(|node| paths[node.index()]).collect()
}

/// `jobs` are as in [`Forecast`].
fn priorities(pipeline: &Pipeline, jobs: &[(bool, Option<f64>)]) -> Vec<u64> {
    let weight =
        |&(left, past): &(bool, Option<f64>)| if left { past.unwrap_or(UNKNOWN) } else { 0.0 };
    let mut seconds: Vec<f64> = jobs.iter().map(weight).collect();
    let mut ties = vec![u16::MAX; jobs.len()];
    let mut untimed = vec![Vec::new(); pipeline.stages.len()];
    for job in (0..jobs.len()).filter(|&job| jobs[job] == (true, None)) {
        untimed[pipeline.jobs[job].stage.0 as usize].push(job);
    }
    for stage in untimed.iter().filter(|stage| stage.len() > 2 * SAMPLES) {
        for sample in 0..SAMPLES {
            seconds[stage[sample * (stage.len() - 1) / (SAMPLES - 1)]] = URGENT;
        }
        // Steps of the golden ratio spread the rest over the labels, so the mean so far stays fair.
        for (index, &job) in stage.iter().enumerate() {
            ties[job] = !(index as u16).wrapping_mul(40_503);
        }
    }
    let paths = remaining_paths(pipeline, |job| seconds[job.0 as usize]);
    let priority =
        |(path, tie): (f64, u16)| ((path * 1e3) as u64).saturating_mul(1 << 16) | u64::from(tie);
    paths.into_iter().zip(ties).map(priority).collect()
}

pub struct Forecast {
    cores: usize,
    /// By job: its stage, and the cores that it takes.
    places: Vec<(usize, f64)>,
    /// The stages whose jobs are not all known yet.
    growing: usize,
    /// By job: whether it is yet to start, and what past runs say of it.
    jobs: Vec<(bool, Option<f64>)>,
    priorities: Vec<u64>,
    stages: Vec<Stage>,
}

/// In core-seconds.
#[derive(Clone, Default)]
struct Stage {
    /// The work that past runs predict for the jobs yet to start, and how many they do not know.
    expected: f64,
    unknown: usize,
    /// What the jobs that ran took, their number, and what was predicted for them.
    took: f64,
    ran: usize,
    predicted: f64,
}

impl Stage {
    /// How much slower its jobs are than they were. A second on both sides steadies it.
    fn slowdown(&self) -> f64 {
        if self.predicted > 0.0 { (self.took + 1.0) / (self.predicted + 1.0) } else { 1.0 }
    }
}

impl Forecast {
    pub fn new(cores: usize) -> Self {
        Self {
            cores,
            places: Vec::new(),
            growing: 0,
            jobs: Vec::new(),
            priorities: Vec::new(),
            stages: Vec::new(),
        }
    }

    /// `left` are all the jobs that may yet have to run, each with its seconds in past runs.
    pub fn expect(&mut self, ledger: &Ledger, left: impl Iterator<Item = (JobId, Option<f64>)>) {
        let pipeline = &ledger.pipeline;
        let new = pipeline.jobs[self.places.len()..].iter();
        self.places.extend(new.map(|it| {
            (it.stage.0 as usize, it.spec.resources.cores.unwrap_or(1).clamp(1, self.cores) as f64)
        }));
        self.growing = ledger.unknown().count();
        self.jobs.resize(pipeline.jobs.len(), (false, None));
        self.stages.resize(pipeline.stages.len(), Stage::default());
        (0..self.jobs.len() as u32).for_each(|job| self.remove(JobId(job)));
        for (job, seconds) in left {
            self.jobs[job.0 as usize] = (true, seconds);
            let (stage, width) = self.places[job.0 as usize];
            self.stages[stage].expected += seconds.unwrap_or(0.0) * width;
            self.stages[stage].unknown += usize::from(seconds.is_none());
        }
        self.priorities = priorities(pipeline, &self.jobs);
    }

    /// Higher goes first.
    pub fn priority(&self, job: JobId) -> u64 {
        self.priorities[job.0 as usize]
    }

    fn width(&self, job: JobId) -> f64 {
        self.places[job.0 as usize].1
    }

    fn stage(&self, job: JobId) -> usize {
        self.places[job.0 as usize].0
    }

    /// Notes that a job has started, or never will.
    pub fn remove(&mut self, job: JobId) {
        let (width, stage) = (self.width(job), self.stage(job));
        let (left, seconds) = &mut self.jobs[job.0 as usize];
        if std::mem::take(left) {
            self.stages[stage].expected -= seconds.unwrap_or(0.0) * width;
            self.stages[stage].unknown -= usize::from(seconds.is_none());
        }
    }

    pub fn learn(&mut self, job: JobId, seconds: f64) {
        let (width, stage) = (self.width(job), self.stage(job));
        let stage = &mut self.stages[stage];
        stage.took += seconds * width;
        stage.ran += 1;
        stage.predicted += self.jobs[job.0 as usize].1.unwrap_or(0.0) * width;
    }

    /// How long a job should take in all.
    pub fn seconds(&self, job: JobId) -> Option<f64> {
        let stage = &self.stages[self.places.get(job.0 as usize)?.0];
        let mean = (stage.ran > 0).then(|| stage.took / stage.ran as f64 / self.width(job));
        self.jobs[job.0 as usize].1.map(|past| past * stage.slowdown()).or(mean)
    }

    /// The time until the run ends. `running` has each running job's seconds so far and to come.
    pub fn left(&self, running: &[(JobId, f64, Option<f64>)]) -> Estimate {
        let mut stages = self.stages.clone();
        let (mut work, mut longest, mut unknown) = (0.0, 0.0f64, self.growing);
        for &(job, elapsed, left) in running {
            work += left.unwrap_or(0.0) * self.width(job);
            longest = longest.max(left.unwrap_or(0.0));
            unknown += usize::from(left.is_none());
            // Until one of a stage's jobs has ended, those under way are the best guide.
            if let Some(left) = left.filter(|_| self.stages[self.stage(job)].ran == 0) {
                let stage = &mut stages[self.stage(job)];
                stage.took += (elapsed + left) * self.width(job);
                stage.predicted += self.jobs[job.0 as usize].1.unwrap_or(0.0) * self.width(job);
                stage.ran += 1;
            }
        }
        for stage in stages {
            work += stage.expected.max(0.0) * stage.slowdown();
            match stage.ran {
                0 => unknown += stage.unknown,
                ran => work += stage.unknown as f64 * stage.took / ran as f64,
            }
        }
        Estimate { seconds: longest.max(work / self.cores as f64), unknown }
    }

    /// The time for a whole run: no less than its longest chain of jobs.
    pub fn whole(&self, pipeline: &Pipeline) -> Estimate {
        let known = |job: JobId| self.jobs[job.0 as usize].1.unwrap_or(0.0);
        let chain = remaining_paths(pipeline, known).into_iter().fold(0.0, f64::max);
        let spread = self.left(&[]);
        Estimate { seconds: spread.seconds.max(chain), ..spread }
    }
}
