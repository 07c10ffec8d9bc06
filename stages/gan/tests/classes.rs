//! Conditional models, hybrids, snapshots, and trainings that start from a model.

use pipe_api::{Interrupted, testing::Bench};
use pipe_format_model::{CRITICS, LOSSES, WEIGHTS};
use pipe_format_signals::{PARAMS, Signals};
use pipe_format_table::{Table, classes::Classes};
use pipe_gan::{Generate, Train};
use pipe_nn::Draws;
use serde_json::{Value, json};
use std::{
    fs,
    path::{Path, PathBuf},
};
use tempfile::TempDir;

const LENGTH: usize = 32;
/// Each class is a wave with so many cycles.
const CLASSES: [(&str, f32); 3] = [("Low", 1.0), ("Mid_Band", 3.0), ("Top", 6.0)];

fn wave(cycles: f32) -> impl Iterator<Item = f32> {
    (0..LENGTH).map(move |at| (std::f32::consts::TAU * cycles * at as f32 / LENGTH as f32).sin())
}

/// How much of a class's wave a signal holds.
fn amplitude(signal: &[f32], class: usize) -> f32 {
    signal.iter().zip(wave(CLASSES[class].1)).map(|(a, b)| a * b).sum::<f32>() * 2.0 / LENGTH as f32
}

struct Study(TempDir);

impl Study {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// So many signals of each class, with amplitudes from `least` to 0.4 more.
    fn data(&self, name: &str, counts: [usize; 3], least: f32) {
        let classes = Vec::from_iter((0..3).flat_map(|class| vec![CLASSES[class]; counts[class]]));
        let signal = |(row, &(_, cycles)): (usize, &(&str, f32))| {
            wave(cycles).map(move |it| it * (least + 0.4 * Draws::new(0).at(row).uniform()))
        };
        let (folder, values) =
            (self.path(name), classes.iter().enumerate().flat_map(signal).collect());
        fs::create_dir(&folder).unwrap();
        Signals { shape: vec![LENGTH], values }.write(&folder).unwrap();
        let labels = String::from_iter(classes.iter().map(|(name, _)| format!("{name}\n")));
        fs::write(folder.join(PARAMS), format!("ml_label\n{labels}")).unwrap();
    }

    fn train_on(
        &self,
        bench: &Bench,
        with: &Value,
        inputs: &[&str],
        out: &str,
    ) -> anyhow::Result<()> {
        let paths = Vec::from_iter(inputs.iter().map(|name| self.path(name)));
        let inputs =
            Vec::from_iter(["signals", "start"].into_iter().zip(paths.iter().map(|it| &**it)));
        bench.run::<Train>(with.clone(), &inputs, &self.path(out))
    }

    fn train(&self, with: &Value, inputs: &[&str], out: &str) -> Result<(), String> {
        self.train_on(&Bench::default(), with, inputs, out).map_err(|error| format!("{error:#}"))
    }

    fn generate(&self, model: &str, with: Value) -> Result<Signals, String> {
        let (model, out) = (self.path(model), self.path("fake"));
        let run = Bench::default().run::<Generate>(with, &[("model", &model)], &out);
        run.map(|()| Signals::read(&out).unwrap()).map_err(|error| format!("{error:#}"))
    }

    fn params(&self) -> Table {
        Table::read(&self.path("fake").join(PARAMS)).unwrap()
    }
}

fn basis(steps: usize) -> Value {
    json!({"architecture": {"preset": "basis", "align": "none"}, "width": 0.25, "schedule": {"steps": steps}})
}

fn small(steps: usize) -> Value {
    json!({"critics": {"signal": 1, "derivative": 1}, "width": 0.5, "schedule": {"steps": steps}})
}

fn with(mut settings: Value, name: &str, value: Value) -> Value {
    settings[name] = value;
    settings
}

fn conditional(settings: Value) -> Value {
    with(settings, "condition", json!("label"))
}

fn read(folder: &Path, file: &str) -> Vec<u8> {
    fs::read(folder.join(file)).unwrap()
}

#[test]
fn one_generator_makes_each_class_that_it_is_asked_for_in_exact_shares() {
    let study = Study::new();
    study.data("data", [60, 30, 30], 0.6);
    for settings in [basis(1500), small(1000)] {
        study.train(&conditional(settings.clone()), &["data"], "model").unwrap();
        let wanted =
            [(json!(null), vec![50, 25, 25]), (json!({"top": 3, "mid band": 1}), vec![25, 75])];
        for (classes, counts) in wanted {
            let fake = study.generate("model", json!({"count": 100, "classes": classes})).unwrap();
            let made = Classes::read(&study.path("fake").join(PARAMS), "label", 100).unwrap();
            assert_eq!(made.counts(), counts);
            for (signal, &class) in fake.rows().zip(&made.of_rows) {
                for (other, (name, _)) in CLASSES.iter().enumerate() {
                    let expected = if *name == made.names[class] { 0.8 } else { 0.0 };
                    let found = amplitude(signal, other);
                    assert!((found - expected).abs() < 0.45, "{found} of {name} in {settings}");
                }
            }
        }
    }
}

#[test]
fn hybrids_have_the_shares_that_their_table_gives() {
    let study = Study::new();
    study.data("data", [20, 20, 20], 0.6);
    study.train(&conditional(basis(50)), &["data"], "model").unwrap();
    let generate = |with| study.generate("model", with).unwrap();

    let walks = generate(json!({"count": 20, "hybrid": ["Low", "Top"]}));
    assert_eq!(study.params().column("walk").unwrap()[7..11], [0.0, 0.0, 1.0, 1.0]);
    assert_eq!(study.params().column("share_Top").unwrap()[6..11], [0.75, 0.875, 1.0, 0.0, 0.125]);
    assert_eq!(walks.row(0), generate(json!({"count": 2, "classes": "Low"})).row(0));
    assert_eq!(walks.row(17), generate(json!({"count": 2, "classes": ["Top"]})).row(1));
    assert_eq!(walks.row(2), generate(json!({"count": 1, "hybrid": {"Low": 3, "Top": 1}})).row(0));

    // A share that is uniform on the simplex of three is below ½ three times in four.
    let many = generate(json!({"count": 4000, "hybrid": "simplex"}));
    let shares = study.params().0;
    assert!(
        (0..4000).all(|row| (shares.values().map(|it| it[row]).sum::<f64>() - 1.0).abs() < 1e-6)
    );
    for column in shares.values() {
        assert!(column.iter().filter(|&&it| it < 0.5).count().abs_diff(3000) < 100);
    }
    assert_eq!(many.row(2), generate(json!({"count": 3, "hybrid": "simplex"})).row(2));
    generate(json!({"count": 9, "hybrid": "simplex", "classes": ["Low", "Top"]}));
    assert_eq!(study.params().column("share_Mid_Band").unwrap(), [0.0; 9]);
}

#[test]
fn what_cannot_be_conditioned_or_asked_for_is_named() {
    let study = Study::new();
    for (name, counts) in [("data", [8, 8, 8]), ("scarce", [8, 4, 8]), ("alike", [8, 0, 0])] {
        study.data(name, counts, 0.6);
    }
    let settings = conditional(basis(2));
    study.train(&settings, &["data"], "model").unwrap();
    study.train(&basis(2), &["data"], "plain").unwrap();
    let train = |settings: &Value, data| study.train(settings, &[data], "other").unwrap_err();
    let generate = |model, with| study.generate(model, with).unwrap_err();
    for (error, expected) in [
        (train(&settings, "scarce"), "the class `Mid_Band` has 4 training signals, and needs 5"),
        (train(&settings, "alike"), "every signal's `label` is `Low`"),
        (
            train(&with(basis(2), "condition", json!("kind")), "data"),
            "no column `kind`; there are: `ml_label`",
        ),
        (
            generate("model", json!({"classes": "Blip"})),
            "no class `Blip`; there are: `Low`, `Mid_Band`, `Top`",
        ),
        (generate("model", json!({"hybrid": {"Low": -1}})), "hybrid: expected shares of 0 or more"),
        (generate("model", json!({"classes": []})), "classes: expected shares of 0 or more"),
        (
            generate("model", json!({"hybrid": "Low"})),
            "expected `simplex`, a weight for each class",
        ),
        (generate("plain", json!({"hybrid": "simplex"})), "train it with `condition: label`"),
        (generate("plain", json!({"snapshot": 1})), "the model has no snapshots"),
    ] {
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_snapshot_is_the_model_of_a_shorter_training_and_survives_an_interruption() {
    let study = Study::new();
    study.data("data", [8, 8, 8], 0.6);
    for recipe in [basis, small] {
        let steady = |steps| with(conditional(recipe(steps)), "optimizer", json!({"decay": 0}));
        let settings = with(steady(10), "snapshots", json!(4));
        let bench = Bench { interrupt_at: Some(5), ..Bench::default() };
        let out = &format!("model{}", settings["width"]);
        assert!(study.train_on(&bench, &settings, &["data"], out).unwrap_err().is::<Interrupted>());
        let bench = Bench::default();
        study.train_on(&bench, &settings, &["data"], out).unwrap();
        assert!(bench.log.lock().unwrap().contains(&"resuming after step 5".into()));
        for step in [4, 8] {
            study.train(&steady(step), &["data"], "short").unwrap();
            let snapshot = study.generate(out, json!({"count": 9, "snapshot": step}));
            assert_eq!(snapshot.unwrap(), study.generate("short", json!({"count": 9})).unwrap());
        }
        let still = with(conditional(recipe(1)), "optimizer", json!({"rate": 1e-30}));
        study.train(&with(still, "start_snapshot", json!(8)), &["data", out], "continued").unwrap();
        let [a, b] =
            ["short", "continued"].map(|it| study.generate(it, json!({"count": 9})).unwrap());
        assert!(a.values.iter().zip(&b.values).all(|(a, b)| (a - b).abs() < 1e-5));
        let error = study.generate(out, json!({"snapshot": 10})).unwrap_err();
        assert!(
            error.ends_with("no snapshot of step 10; it has one every 4 steps, up to 8"),
            "{error}"
        );
    }
}

#[test]
fn a_training_starts_with_the_generator_and_the_critics_of_its_start() {
    let study = Study::new();
    study.data("data", [20, 20, 20], 0.6);
    let views = json!({"signal": 1, "derivative": 1, "spectrum": 1});
    for recipe in [basis, small] {
        let settings = |steps| with(conditional(recipe(steps)), "critics", views.clone());
        study.train(&settings(30), &["data"], "first").unwrap();
        // So small a rate moves no weight.
        let still = with(settings(1), "optimizer", json!({"rate": 1e-30}));
        study.train(&still, &["data", "first"], "second").unwrap();
        assert!(read(&study.path("first"), CRITICS) == read(&study.path("second"), CRITICS));
        let [a, b] = ["first", "second"].map(|it| study.generate(it, json!({"count": 9})).unwrap());
        assert!(a.values.iter().zip(&b.values).all(|(a, b)| (a - b).abs() < 1e-5));

        fs::remove_file(study.path("first").join(CRITICS)).unwrap();
        study.train(&still, &["data", "first"], "third").unwrap();
        assert!(read(&study.path("second"), LOSSES) != read(&study.path("third"), LOSSES));
    }
}

#[test]
fn fine_tuning_moves_a_model_to_other_signals_within_its_basis() {
    let study = Study::new();
    study.data("data", [40, 40, 0], 0.6);
    study.data("louder", [0, 30, 0], 1.2);
    study.data("huge", [20, 20, 0], 60.0);
    study.data("unlike", [0, 0, 30], 0.6);
    study.train(&basis(300), &["data"], "first").unwrap();
    study.train(&basis(1000), &["louder", "first"], "tuned").unwrap();
    let fake = study.generate("tuned", json!({"count": 50})).unwrap();
    let mean = |class| fake.rows().map(|row| amplitude(row, class)).sum::<f32>() / 50.0;
    assert!(mean(0).abs() < 0.1 && (mean(1) - 1.4).abs() < 0.1, "{}, {}", mean(0), mean(1));
    assert!(read(&study.path("first"), WEIGHTS) != read(&study.path("tuned"), WEIGHTS));

    Signals { shape: vec![16], values: vec![1.0; 160] }.write(&study.path("louder")).unwrap();
    for (settings, data, expected) in [
        (basis(1), "louder", "`start` makes signals of shape [32], and these are [16]"),
        (basis(1), "unlike", "the basis of `start` cannot hold"),
        (basis(1), "huge", "as far from the mean of `start`'s as its own; `normalize` both"),
        (
            with(basis(1), "architecture", json!({"preset": "basis", "align": "peak"})),
            "data",
            "the basis of `start` is kept",
        ),
        (small(1), "data", "only one of `start` and this training has `architecture: basis`"),
        (with(basis(1), "width", json!(1)), "data", "`start` has another generator"),
        (
            conditional(basis(1)),
            "data",
            "`start` has no `condition`, and this training has the classes Low, Mid_Band",
        ),
    ] {
        let error = study.train(&settings, &[data, "first"], "other").unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}
