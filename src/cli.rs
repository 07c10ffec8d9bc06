//! The command line.

use crate::{builtins::BUILTINS, gpus};
use anyhow::Context;
use bytesize::ByteSize;
use clap::{Args, Parser, Subcommand, ValueEnum, builder::RangedU64ValueParser};
use pipe_engine::{
    Options,
    language::{self, Overrides},
    pipeline::{Loaded, Pipeline},
    remote::{Address, Choice},
    site::{Scheduler, Site},
};
use std::{
    path::{Path, PathBuf},
    time::Duration,
};

/// Runs an experiment's stages from one YAML file, and reruns only what a change touches.
#[derive(Parser)]
#[command(
    name = "pipe",
    version,
    after_help = "Examples:
  pipe init
  pipe run pipelines/ablation.yaml --profile quick
  pipe plan pipelines/ablation.yaml --set eta2=0.7

Exit status: 0 done; 1 a job failed; 2 a bad pipeline or call; 130 interrupted."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON object on stdout, also after a failure
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run what is outdated, and publish the results
    #[command(after_help = "Examples:
  pipe run pipelines/ablation.yaml --profile quick
  pipe run pipelines/ablation.yaml train --where dataset=bbh -j 4
  pipe run pipelines/ablation.yaml --sweep eta2=0.1,0.5,0.9
  pipe run pipelines/ablation.yaml --profile paper --executor slurm --device cuda")]
    Run(Work),
    /// Say what would run, why, and for about how long
    #[command(after_help = "Examples:
  pipe plan pipelines/ablation.yaml --set eta2=0.7")]
    Plan {
        #[command(flatten)]
        work: Work,
        /// Exit with 1 if anything would run
        #[arg(long)]
        check: bool,
    },
    /// Print a table of the jobs' labels, params and metrics
    #[command(after_help = "Examples:
  pipe results study.yaml fit --over seed --sort -accuracy
  pipe results study.yaml --all-runs --format parquet > results.parquet")]
    Results(Results),
    /// Print the output folder of each job of a stage
    #[command(after_help = "Examples:
  pipe path pipelines/ablation.yaml generate --where model=dvgan --where seed=0
  pipe path pipelines/ablation.yaml train --running
  pipe path pipelines/ablation.yaml --run 3")]
    Path(Paths),
    /// Print the log of each job of a stage
    #[command(after_help = "Examples:
  pipe log pipelines/ablation.yaml train --where dataset=bbh -f")]
    Log {
        #[command(flatten)]
        jobs: Jobs,
        /// Keep printing until the jobs have ended, and wait for those that have not started
        #[arg(short, long, conflicts_with = "json")]
        follow: bool,
    },
    /// Open a shell in a job's folder and environment, and cache nothing
    #[command(after_help = "Examples:
  pipe shell study.yaml fit --where seed=0
  pipe shell study.yaml fit --where seed=0 -- python -m pdb fit.py")]
    Shell {
        #[command(flatten)]
        jobs: Jobs,
        /// What to run in place of a shell
        #[arg(last = true, value_name = "COMMAND")]
        command: Vec<std::ffi::OsString>,
    },
    /// Write a trained generator as an ONNX file
    #[command(after_help = "Examples:
  pipe export pipelines/ablation.yaml train_basis --where dataset=bbh --where seed=0 -o generator.onnx
  pipe export models/from-a-colleague -o generator.onnx")]
    Export(Export),
    /// Print the graph of stages or jobs
    #[command(after_help = "Examples:
  pipe graph pipelines/ablation.yaml --format dot | dot -Tsvg > graph.svg")]
    Graph(Graph),
    /// List a pipeline's past runs
    Runs(Past),
    /// Show what changed between two runs, and the metrics that differ
    #[command(after_help = "Examples:
  pipe diff pipelines/ablation.yaml
  pipe diff pipelines/ablation.yaml 1 3 --over seed")]
    Diff {
        #[command(flatten)]
        past: Past,
        /// A number from `pipe runs` [default: the last run that differs from the latest]
        #[arg(value_name = "A")]
        old: Option<usize>,
        /// [default: the latest run]
        #[arg(value_name = "B")]
        new: Option<usize>,
        /// Compare the means over this axis, such as seed
        #[arg(long, value_name = "AXIS", value_delimiter = ',')]
        over: Vec<String>,
    },
    /// Measure, check or shrink the cache, or share it through a remote
    #[command(subcommand)]
    Cache(Cache),
    /// List the built-in stages, or the settings of one
    #[command(after_help = "Examples:
  pipe stages train")]
    Stages {
        /// A built-in's name, as after `uses:`
        name: Option<String>,
    },
    /// Print the JSON Schema of pipeline files, for an editor
    #[command(after_help = "Examples:
  pipe schema > pipelines/schema.json")]
    Schema,
    /// Print the script that completes commands and options in a shell
    #[command(after_help = "Examples:
  pipe completions bash > ~/.local/share/bash-completion/completions/pipe
  pipe completions fish > ~/.config/fish/completions/pipe.fish")]
    Completions { shell: clap_complete::Shell },
    /// Write the shipped pipelines and a .gitignore, and replace nothing
    Init {
        /// [default: the working directory]
        #[arg(value_name = "DIR")]
        folder: Option<PathBuf>,
    },
    /// Do the job of the ticket in the working directory, on a cluster's node
    #[command(hide = true)]
    Worker,
}

#[derive(Args)]
pub struct Source {
    /// The pipeline's YAML file
    pub file: PathBuf,
    /// Apply one of the file's profiles
    #[arg(long, value_name = "NAME")]
    profile: Vec<String>,
    /// Override a param, such as schedule.steps=100; +schedule.warmup=10 adds a field
    #[arg(long, value_name = "PARAM=VALUE")]
    set: Vec<String>,
    /// Turn a param into an axis, such as eta2=0.1,0.5,0.9 or seed=0..4
    #[arg(long, value_name = "PARAM=VALUES")]
    sweep: Vec<String>,
    /// Keep only the jobs with this label, such as dataset=bbh
    #[arg(long = "where", value_name = "AXIS=LABEL")]
    pub narrow: Vec<String>,
}

impl Source {
    pub fn load(&self) -> anyhow::Result<Loaded> {
        self.load_with(&self.narrow)
    }

    /// With `narrow` in place of the `--where` that was given.
    pub fn load_with(&self, narrow: &[String]) -> anyhow::Result<Loaded> {
        if !self.file.exists() || self.file.is_dir() {
            let shipped = Path::new("pipelines")
                .join(self.file.with_extension("yaml").file_name().unwrap_or_default());
            let hint = match (shipped.is_file(), Path::new("pipelines").is_dir()) {
                (true, _) => format!("; did you mean {}?", shipped.display()),
                (false, false) => "; `pipe init` writes the shipped ones".into(),
                (false, true) => String::new(),
            };
            anyhow::bail!("cannot read {}: it is no pipeline's file{hint}", self.file.display());
        }
        let overrides = Overrides {
            profiles: self.profile.clone(),
            set: self.set.clone(),
            sweep: self.sweep.clone(),
            narrow: narrow.into(),
        };
        Ok(language::load(&self.file, &overrides, BUILTINS)?)
    }
}

#[derive(Args)]
pub struct CacheFolder {
    /// The cache's folder [default: cache/ in the project root]
    #[arg(long, value_name = "DIR")]
    pub cache: Option<PathBuf>,
}

#[derive(Args)]
pub struct Remote {
    /// A second cache: a folder, or an s3://, gs:// or az:// URL [default: `remote` in the site file]
    #[arg(long, value_name = "URL")]
    remote: Option<String>,
    /// Use only the results that are on this machine
    #[arg(long, conflicts_with = "remote")]
    no_remote: bool,
}

impl Remote {
    /// `site` is the site file, if the user has named one.
    pub fn choose(&self, pipeline: &Pipeline, site: Option<&Path>) -> anyhow::Result<Choice> {
        if self.no_remote {
            return Ok(Choice::Off);
        } else if let Some(text) = &self.remote {
            return Ok(Choice::At(Address::parse(text, Path::new("."))?));
        }
        // A project that uses no cluster and no remote may have a file of its own by this name.
        let usual = pipeline.root.join(SITE_FILE);
        let has_remote = || std::fs::read_to_string(&usual).is_ok_and(|it| it.contains("remote"));
        let Some(file) = site.or_else(|| has_remote().then_some(&usual)) else {
            return Ok(Choice::Unnamed);
        };
        let Some(text) = language::site::remote(file)? else { return Ok(Choice::Unnamed) };
        let address = Address::parse(&text, file.parent().unwrap_or(Path::new(".")));
        Ok(Choice::At(address.with_context(|| format!("in {}", file.display()))?))
    }
}

/// In the project root.
const SITE_FILE: &str = "site.yaml";

#[derive(Args)]
pub struct Work {
    #[command(flatten)]
    pub source: Source,
    /// Only these stages, and what they need
    #[arg(value_name = "STAGE")]
    targets: Vec<String>,
    /// How many cores to use [default: all]
    #[arg(short = 'j', long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=65_536))]
    cores: Option<usize>,
    /// After a failure, go on with every job that does not need the failed one
    #[arg(short, long)]
    keep_going: bool,
    /// Run a stage's jobs even if they are cached, and replace their results
    #[arg(long, value_name = "STAGE")]
    force: Vec<String>,
    /// Keep a stage's results where only its code has changed, or what it was seen to use
    #[arg(long, value_name = "STAGE")]
    accept: Vec<String>,
    #[command(flatten)]
    cache: CacheFolder,
    #[command(flatten)]
    remote: Remote,
    /// Where to publish [default: reports/ in the project root]
    #[arg(long, value_name = "DIR")]
    reports: Option<PathBuf>,
    /// Where the jobs run
    #[arg(long, value_enum, default_value_t = Executor::Local)]
    executor: Executor,
    /// The settings of a cluster or a remote [default: site.yaml in the project root, if there is one]
    #[arg(long, value_name = "FILE")]
    site: Option<PathBuf>,
    /// What the built-ins' networks run on
    #[arg(long, value_enum, default_value_t = Device::Auto)]
    device: Device,
}

#[derive(Clone, Copy, ValueEnum)]
enum Device {
    /// NVIDIA GPUs for the jobs that gain from one, and otherwise the CPU
    Auto,
    Cpu,
    /// NVIDIA GPUs, or an error
    Cuda,
}

#[derive(Clone, Copy, ValueEnum)]
enum Executor {
    Local,
    Slurm,
    Htcondor,
}

impl Work {
    fn site(&self, pipeline: &Pipeline) -> anyhow::Result<Option<Site>> {
        let scheduler = match self.executor {
            Executor::Slurm => Scheduler::Slurm,
            Executor::Htcondor => Scheduler::Htcondor,
            Executor::Local => {
                let remote = self.site.as_deref().map(language::site::remote).transpose()?;
                anyhow::ensure!(
                    remote != Some(None),
                    "--site needs --executor slurm or htcondor, or a `remote` in the file"
                );
                return Ok(None);
            }
        };
        let usual = Some(pipeline.root.join(SITE_FILE)).filter(|file| file.exists());
        Ok(Some(match self.site.clone().or(usual) {
            Some(file) => language::site::load(&file, scheduler)?,
            None => Site::new(scheduler),
        }))
    }

    pub fn options(&self, pipeline: &Pipeline) -> anyhow::Result<Options> {
        Ok(Options {
            site: self.site(pipeline)?,
            device: match self.device {
                Device::Auto => pipe_engine::Device::Auto,
                Device::Cpu => pipe_engine::Device::Cpu,
                Device::Cuda => pipe_engine::Device::Cuda,
            },
            probe: Some(gpus::probe),
            targets: self.targets.clone(),
            cores: self.cores,
            keep_going: self.keep_going,
            force: self.force.clone(),
            accept: self.accept.clone(),
            cache: self.cache.cache.clone(),
            reports: self.reports.clone(),
            remote: self.remote.choose(pipeline, self.site.as_deref())?,
            ..Options::default()
        })
    }
}

#[derive(Args)]
pub struct Jobs {
    #[command(flatten)]
    pub source: Source,
    /// The stage whose jobs are meant
    pub stage: String,
    #[command(flatten)]
    pub cache: CacheFolder,
    #[command(flatten)]
    pub remote: Remote,
}

/// The jobs of one stage, or of all.
#[derive(Args)]
pub struct AnyJobs {
    #[command(flatten)]
    pub source: Source,
    /// The stage whose jobs are meant
    pub stage: Option<String>,
    #[command(flatten)]
    pub cache: CacheFolder,
    #[command(flatten)]
    pub remote: Remote,
}

#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    pub jobs: AnyJobs,
    /// Take the generator as it was after this step
    #[arg(long, value_name = "STEP")]
    pub snapshot: Option<usize>,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
}

/// The overrides that a past run has settled.
const OVERRIDES: [&str; 3] = ["profile", "set", "sweep"];

#[derive(Args)]
pub struct Paths {
    #[command(flatten)]
    pub jobs: AnyJobs,
    /// As they were in this run of `pipe runs`; without a stage, what the run published
    #[arg(long, value_name = "N", conflicts_with_all = OVERRIDES)]
    pub run: Option<usize>,
    /// The $out of the jobs that are running now; without a stage, of all
    #[arg(long, conflicts_with = "run")]
    pub running: bool,
}

#[derive(Args)]
pub struct Results {
    #[command(flatten)]
    pub jobs: AnyJobs,
    /// The results of every past run, whatever its params and code
    #[arg(long, conflicts_with_all = OVERRIDES)]
    pub all_runs: bool,
    /// Give the mean, the standard deviation and the count over this axis, such as seed
    #[arg(long, value_name = "AXIS", value_delimiter = ',')]
    pub over: Vec<String>,
    /// Sort by this column; -COLUMN puts the greatest first
    #[arg(long, value_name = "COLUMN", allow_hyphen_values = true)]
    pub sort: Vec<String>,
    /// `table` is for reading, and leaves out the params that no row differs in
    #[arg(long, value_enum, default_value_t = TableFormat::Table, conflicts_with = "json")]
    pub format: TableFormat,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum TableFormat {
    Table,
    Csv,
    Json,
    Parquet,
}

#[derive(Args)]
pub struct Graph {
    #[command(flatten)]
    pub source: Source,
    /// `dot` is for Graphviz
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// Show each job, not each stage
    #[arg(long)]
    pub jobs: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Dot,
}

#[derive(Args)]
pub struct Past {
    /// The pipeline's YAML file
    pub file: PathBuf,
    #[command(flatten)]
    pub cache: CacheFolder,
}

#[derive(Subcommand)]
pub enum Cache {
    /// Show its size by stage
    Info(Which),
    /// Hash every result again, and evict the damaged ones
    Verify(Which),
    /// Free space. Without a limit, take only what no key points to
    #[command(after_help = "Examples:
  pipe cache gc --older-than 30d
  pipe cache gc --max-size 20GB --dry-run")]
    Gc {
        #[command(flatten)]
        which: Which,
        /// Take what no run has used for this long, such as 30d
        #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
        older_than: Option<Duration>,
        /// Take what was used longest ago until the rest fits, such as 20GB
        #[arg(long, value_name = "SIZE")]
        max_size: Option<ByteSize>,
        /// Only say how much would go
        #[arg(long)]
        dry_run: bool,
    },
    /// Send a pipeline's results to the remote
    #[command(after_help = "Examples:
  pipe cache push pipelines/ablation.yaml --profile quick --remote s3://lab/cache")]
    Push {
        #[command(flatten)]
        transfer: Transfer,
        /// Also send what the remote seems to have, which mends any damage there
        #[arg(long)]
        force: bool,
    },
    /// Fetch all of a pipeline's results from the remote, and run nothing
    #[command(after_help = "Examples:
  pipe cache pull pipelines/ablation.yaml --profile quick --remote s3://lab/cache")]
    Pull(Transfer),
}

#[derive(Args)]
pub struct Transfer {
    #[command(flatten)]
    pub source: Source,
    /// Only these stages, and what they need
    #[arg(value_name = "STAGE")]
    pub targets: Vec<String>,
    #[command(flatten)]
    pub cache: CacheFolder,
    #[command(flatten)]
    pub remote: Remote,
    /// The site file that names the remote [default: site.yaml in the project root]
    #[arg(long, value_name = "FILE")]
    pub site: Option<PathBuf>,
}

#[derive(Args)]
pub struct Which {
    /// A pipeline of the project [default: the project is the working directory]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub cache: CacheFolder,
}
