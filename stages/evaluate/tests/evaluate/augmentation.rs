use crate::{case, run};
use pipe_api::metrics;
use pipe_evaluate::Augmentation;
use pipe_format_signals::{Signals, npy};
use pipe_nn::Draws;
use serde_json::json;
use tempfile::TempDir;

/// Noise, with a bump of this height at one of four places by turns, or at the first few of them.
fn rows(name: &str, count: usize, height: f32, places: usize) -> Vec<Vec<f32>> {
    let value = |row: usize, at: usize| {
        let bump = if at / 16 == row % places { height } else { 0.0 };
        1e-20 * (bump + Draws::new(0).named(name).at(row).at(at).normal())
    };
    (0..count).map(|row| (0..64).map(|at| value(row, at)).collect()).collect()
}

/// The training positives show only one of the four places.
fn inputs(fake: &[Vec<f32>], tested: usize) -> TempDir {
    let (real, negatives) = (rows("real", 20, 3.0, 1), rows("negatives", 400, 0.0, 1));
    let folder = case(&[("real", &real), ("negatives", &negatives), ("fake", fake)]);
    for (input, height) in [("real", 3.0), ("negatives", 0.0)] {
        let values = rows(&format!("held {input}"), tested, height, 4).concat();
        let path = folder.path().join(input).join("holdout.npy");
        npy::write(&path, &Signals { shape: vec![64], values }).unwrap();
    }
    folder
}

fn measure(inputs: &TempDir, cores: usize) -> metrics::Metrics {
    let output = run::<Augmentation>(json!({"epochs": 8}), inputs.path(), cores).unwrap();
    pipe_measures::metrics::read(output.folder.path()).unwrap().numbers
}

#[test]
fn positives_that_add_variety_help_and_those_that_are_noise_do_not() {
    let varied = measure(&inputs(&rows("fake", 500, 3.0, 4), 100), 1);
    assert!(varied["f1_generated"] > 0.95 && varied["recall_oversampled"] < 0.7, "{varied:?}");
    let useless = measure(&inputs(&rows("fake", 500, 0.0, 4), 100), 2);
    assert!(useless["precision_generated"] < 0.75, "{useless:?}");
    for (name, value) in varied.iter().filter(|(name, _)| !name.ends_with("generated")) {
        assert_eq!(useless[name], *value, "{name} depends on the generated signals, or the cores");
    }
}

#[test]
fn it_tests_only_on_enough_signals_that_no_generator_saw() {
    let few = inputs(&rows("fake", 9, 3.0, 4), 12);
    assert_eq!(measure(&few, 1), [("too_few_signals".into(), 12.0)].into());
    std::fs::remove_file(few.path().join("real/holdout.npy")).unwrap();
    let message = run::<Augmentation>(json!({}), few.path(), 1).unwrap_err();
    assert!(message.starts_with("`real` holds no signals out to test on"), "{message}");
}

#[test]
fn a_signal_that_trains_and_tests_or_is_of_both_classes_is_refused() {
    let refusal = |inputs: &TempDir| run::<Augmentation>(json!({}), inputs.path(), 1).unwrap_err();
    let copied = inputs(&rows("held real", 9, 3.0, 4), 60);
    assert!(refusal(&copied).starts_with("9 held-out signals are also among"));
    let [from, to] = ["real", "negatives"].map(|it| copied.path().join(it).join("signals.npy"));
    std::fs::copy(from, to).unwrap();
    assert!(refusal(&copied).starts_with("20 signals are both in"));
}

#[test]
fn the_resnet_and_a_list_of_layers_learn_too() {
    let inputs = inputs(&rows("fake", 500, 3.0, 4), 100);
    let listed = json!([{"dense": {"units": 8, "activation": "gelu"}}]);
    for (classifier, layer) in [(json!("resnet"), "residual sum"), (listed, "dense 8, GELU")] {
        let with = json!({"epochs": 16, "classifier": classifier});
        let output = run::<Augmentation>(with, inputs.path(), 1).unwrap();
        let metrics = pipe_measures::metrics::read(output.folder.path()).unwrap().numbers;
        assert!(metrics["auc_generated"] > 0.98 && metrics["f1_generated"] > 0.9, "{metrics:?}");
        let table = std::fs::read_to_string(output.folder.path().join("classifier.json")).unwrap();
        assert!(table.contains(layer), "{table}");
    }
}
