//! Made-up artifacts, and the report that they give.
//!
//! With `PIPE_KEEP_REPORTS` set to a folder, each test leaves its report there to be looked at.

use pipe_api::{Input, Member, Origin, testing::Bench};
use pipe_format_model::{LayerSummary, Model};
use pipe_format_signals::{Meta, Signals, Source};
use pipe_format_table::Table;
use pipe_report::Report;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};
use tempfile::TempDir;

pub struct Pipeline {
    pub root: TempDir,
    pub inputs: BTreeMap<String, Vec<Member>>,
}

/// A lineage of one job and those upstream. Equal settings below equal jobs give equal keys.
pub fn made_by(uses: &str, settings: Value, upstream: &[Origin]) -> Vec<Origin> {
    let name = format!("{uses}{settings}{upstream:?}");
    let hash = name.bytes().fold(0u64, |hash, byte| hash.wrapping_mul(1_000_003) ^ u64::from(byte));
    let code =
        if uses == "run" { "python3 measure.py" } else { "0123456789abcdef0123456789abcdef" };
    let origin = Origin {
        uses: uses.into(),
        settings,
        code: code.into(),
        meaning: meaning(uses).into(),
        depth: 0,
        key: Some(format!("k{hash:016x}")),
    };
    let upstream = upstream.iter().map(|it| Origin { depth: it.depth + 1, ..it.clone() });
    [origin].into_iter().chain(upstream).collect()
}

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

/// What the real built-in says of itself.
fn meaning(uses: &str) -> String {
    let (folder, name) = match uses.split_once('.') {
        _ if uses == "run" => return String::new(),
        Some((_, name)) => ("evaluate", name),
        None if ["train", "generate"].contains(&uses) => ("gan", uses),
        None if ["blend", "roll"].contains(&uses) => ("signals", "control"),
        None => ("signals", uses),
    };
    read(&format!("../{folder}/meanings/{name}.yaml"))
}

/// The labels and the published values of a shipped pipeline's report, and then `more`.
pub fn shipped(pipeline: &str, more: Value) -> Value {
    let yaml: serde_yaml::Value =
        serde_yaml::from_str(&read(&format!("../../pipelines/{pipeline}.yaml"))).unwrap();
    let with = &yaml["stages"]["report"]["with"];
    let mut settings = json!({"labels": with["labels"], "reference": with["reference"]});
    settings.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    settings
}

impl Pipeline {
    pub fn new() -> Self {
        Self { root: TempDir::new().unwrap(), inputs: BTreeMap::new() }
    }

    fn push(
        &mut self,
        input: &str,
        axes: &[(&str, &str)],
        lineage: &[Origin],
        folder: Result<PathBuf, String>,
    ) {
        let axes = axes.iter().map(|&(axis, label)| (axis.into(), label.into())).collect();
        let members = self.inputs.entry(input.into()).or_default();
        // As the engine tells them, from a built-in's error and from a command's.
        let error = folder.as_ref().err().map_or("", String::as_str);
        let cause =
            error.strip_prefix("exit status ").or(error.contains("diverged").then_some("diverged"));
        let member = Member {
            cause: cause.map(String::from),
            axes,
            drawn: Vec::new(),
            folder,
            lineage: lineage.to_vec(),
        };
        members.insert(members.partition_point(|it| it.axes < member.axes), member);
    }

    /// Adds a finished job, and gives its empty folder.
    pub fn add(&mut self, input: &str, axes: &[(&str, &str)], lineage: &[Origin]) -> PathBuf {
        let folder = TempDir::new_in(&self.root).unwrap().keep();
        self.push(input, axes, lineage, Ok(folder.clone()));
        folder
    }

    pub fn fail(&mut self, input: &str, axes: &[(&str, &str)], lineage: &[Origin], error: &str) {
        self.push(input, axes, lineage, Err(error.into()));
    }

    /// Adds a command whose key is its own, with this text as its `metrics.json`.
    pub fn measure(&mut self, input: &str, axes: &[(&str, &str)], metrics: &str) -> PathBuf {
        let with: BTreeMap<_, _> = axes.iter().copied().collect();
        let folder = self.add(input, axes, &made_by("run", json!(with), &[]));
        fs::write(folder.join("metrics.json"), metrics).unwrap();
        folder
    }

    pub fn try_report(&self, bench: &Bench, with: Value) -> anyhow::Result<Output> {
        let inputs =
            self.inputs.iter().map(|(name, it)| (name.clone(), Input::Gathered(it.clone())));
        let out = TempDir::new_in(&self.root)?;
        bench.run_with::<Report>(with, &inputs.collect(), out.path())?;
        let mut files = BTreeMap::new();
        for file in
            walkdir::WalkDir::new(&out).into_iter().flatten().filter(|it| it.file_type().is_file())
        {
            files.insert(
                file.path().strip_prefix(&out)?.display().to_string(),
                fs::read(file.path())?,
            );
        }
        Ok(Output(files))
    }

    /// Runs the stage, and holds it to what every report promises.
    pub fn report(&self, with: Value) -> Output {
        let bench = Bench::default();
        let output = self.try_report(&bench, with).unwrap();
        if let Some(keep) = std::env::var_os("PIPE_KEEP_REPORTS") {
            let folder =
                Path::new(&keep).join(std::thread::current().name().unwrap().replace("::", "-"));
            fs::create_dir_all(folder.join("tables")).unwrap();
            output.0.iter().for_each(|(name, bytes)| fs::write(folder.join(name), bytes).unwrap());
        }
        assert_eq!(*bench.log.lock().unwrap(), [""; 0], "a figure's text collides");
        let page = output.file("index.html");
        assert!(!page.contains(self.root.path().to_str().unwrap()), "a cache path is on the page");
        assert_eq!(page.matches(" src=").count(), page.matches(" src=\"data:").count());
        for link in page.split("<a class=\"file\" href=\"").skip(1) {
            assert!(output.0.contains_key(link.split('"').next().unwrap()), "a link leads nowhere");
        }
        output
    }
}

#[derive(PartialEq)]
pub struct Output(pub BTreeMap<String, Vec<u8>>);

impl Output {
    pub fn file(&self, name: &str) -> &str {
        str::from_utf8(&self.0[name]).unwrap()
    }

    pub fn figures(&self) -> Vec<&str> {
        self.0.keys().filter_map(|name| name.strip_suffix(".png")).collect()
    }

    /// The page's words, with `|` after each table cell.
    pub fn text(&self) -> String {
        let body = self
            .file("index.html")
            .split_once("<body>")
            .unwrap()
            .1
            .split("<script>")
            .next()
            .unwrap();
        let pieces = body.split('<').filter_map(|piece| piece.split_once('>'));
        let words = pieces
            .flat_map(|(tag, text)| [if ["/td", "/th"].contains(&tag) { "|" } else { "" }, text]);
        words.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn says(&self, words: &str) {
        let text = self.text();
        let starts = (0..=words.len()).rev().filter_map(|length| text.find(words.get(..length)?));
        let near = starts.take(1).flat_map(|at| text[at..].chars().take(words.len() + 200));
        assert!(text.contains(words), "no `{words}`, but `{}`", String::from_iter(near));
    }

    /// How many pixels of a figure have exactly this colour.
    pub fn pixels(&self, figure: &str, rgb: [u8; 3]) -> usize {
        let bytes = std::io::Cursor::new(&self.0[&format!("{figure}.png")]);
        let mut reader = png::Decoder::new(bytes).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        reader.next_frame(&mut pixels).unwrap();
        pixels.as_chunks::<3>().0.iter().filter(|pixel| **pixel == rgb).count()
    }
}

pub fn rng(lineage: &[Origin]) -> ChaCha8Rng {
    let key = lineage[0].key.as_deref().unwrap();
    ChaCha8Rng::seed_from_u64(u64::from_str_radix(&key[1..], 16).unwrap())
}

pub fn write_signals(folder: &Path, waveform: &str, noise: f32, rng: &mut ChaCha8Rng) {
    let (length, rate) = if waveform == "blip" { (938, 4096.0) } else { (1024, 1024.0) };
    let mut values = Vec::new();
    for _ in 0..8 {
        let (start, size) = (rng.random_range(0.4..0.6), rng.random_range(0.5..1.5));
        let wave = |t: f32| match waveform {
            "pulse" => (-((t - start) / (0.03 * size)).powi(2)).exp(),
            "ringdown" if t < start => 0.0,
            "ringdown" => ((start - t) * 50.0).exp() * ((t - start) * 900.0 * size).cos(),
            "bbh" if t < 0.8 => {
                (170.0 * size * ((0.82 - t).powf(0.62) - 0.088)).cos()
                    * (0.02 / (0.82 - t)).powf(0.5)
                    * (t * 2.0).min(1.0)
            }
            "bbh" => ((0.8 - t) * 150.0).exp() * ((t - 0.8) * 700.0).cos(),
            _ => (-((t - 0.115) * 200.0 * size).powi(2)).exp() * ((t - 0.115) * 600.0).cos(),
        };
        values.extend(
            (0..length).map(|at| wave(at as f32 / rate) + noise * rng.random_range(-1.0..1.0)),
        );
    }
    Signals { shape: vec![length], values }.write(folder).unwrap();
    let (sample_rate, source) = (Some(rate.into()), Some(Source::Simulated));
    Meta { sample_rate, source, generated: noise > 0.0, ..Meta::default() }.write(folder).unwrap();
}

pub fn write_model(folder: &Path, views: &[&str], rng: &mut ChaCha8Rng) {
    let mut losses = Table::default();
    for step in (1..=600).map(f64::from) {
        losses.push("step", step);
        losses.push(
            "generator",
            2.0 * (step / 70.0).sin() / (views.len() as f64).powi(2) + rng.random_range(-0.4..0.4),
        );
        for (view, size) in views.iter().zip([6.0, 1.5]) {
            let distance =
                size * (-step / 120.0).exp() * (step / 15.0).tanh() + rng.random_range(0.0..0.5);
            losses.push(&format!("{view}_loss"), 9.0 * (-step / 6.0).exp() - distance);
            losses.push(&format!("{view}_wasserstein"), distance);
            losses.push(&format!("{view}_penalty"), 0.01);
        }
    }
    losses.write(&folder.join("losses.csv")).unwrap();
    let layer = |operation: &str, output: &[usize], parameters| LayerSummary {
        operation: operation.into(),
        output: output.into(),
        parameters,
    };
    let critic =
        vec![layer("conv 16, kernel 12, stride 4", &[256, 16], 208), layer("dense 1", &[1], 4097)];
    let mut networks: BTreeMap<_, _> =
        views.iter().map(|&view| (view.into(), critic.clone())).collect();
    networks.insert("generator".into(), vec![layer("dense 1024", &[1024], 17408)]);
    let (version, data) = (Model::VERSION, Meta::default());
    Model {
        version,
        shape: vec![1024],
        latent: 16,
        data,
        generator: json!([]),
        basis: None,
        condition: None,
        training: Default::default(),
        networks,
    }
    .write(folder)
    .unwrap();
}

pub fn write_embedding(folder: &Path, rng: &mut ChaCha8Rng) {
    let mut table = Table::default();
    for generated in [0.0, 1.0] {
        for _ in 0..1000 {
            let (turn, radius): (f64, f64) =
                (rng.random_range(0.0..5.5), rng.random_range(0.6..1.0));
            table.push("generated", generated);
            table.push("x", 40.0 * radius * turn.cos() + 3.0 * generated);
            table.push("y", 9.0 * radius * turn * turn.sin());
        }
    }
    table.write(&folder.join("embedding.csv")).unwrap();
}

pub fn write_masses(folder: &Path, rng: &mut ChaCha8Rng) {
    let ranges =
        [("matches", 28.0..68.0), ("bank_masses", 20.0..80.0), ("training_masses", 30.0..70.0)];
    for (file, range) in ranges {
        let mut table = Table::default();
        for _ in 0..500 {
            let [a, b]: [f64; 2] = [(); 2].map(|()| rng.random_range(range.clone()));
            table.push("m1", a.max(b));
            table.push("m2", a.min(b));
        }
        table.write(&folder.join(format!("{file}.csv"))).unwrap();
    }
}
