//! `architecture: basis`, through `train` and `generate`.

use pipe_api::{Builtin, Interrupted, Outlines, testing::Bench};
use pipe_format_model::{LOSSES, Model, WEIGHTS};
use pipe_format_signals::Signals;
use pipe_format_table::Table;
use pipe_gan::{Generate, Train};
use pipe_nn::{Arrays, Draws};
use serde_json::{Value, json};
use std::{fs, path::Path};
use tempfile::TempDir;

const LENGTH: usize = 96;

/// `value` takes the draws of a signal, and a position in it.
fn data(count: usize, shape: &[usize], value: impl Fn(Draws, usize) -> f32) -> TempDir {
    let (folder, size) = (TempDir::new().unwrap(), shape.iter().product::<usize>());
    let values = (0..count * size).map(|at| value(Draws::new(3).at(at / size), at % size));
    Signals { shape: shape.into(), values: values.collect() }.write(folder.path()).unwrap();
    folder
}

/// Of a peak of 1, at a random place and of a random width.
fn bump(draws: Draws, at: usize) -> f32 {
    let middle = (30.0 + 36.0 * draws.named("place").uniform()).round();
    (-((at as f32 - middle) / (2.0 + 3.0 * draws.named("width").uniform())).powi(2)).exp()
}

fn with(steps: usize) -> Value {
    json!({"architecture": "basis", "width": 0.25, "schedule": {"steps": steps}})
}

fn train(bench: &Bench, with: &Value, data: &TempDir, name: &str) -> anyhow::Result<Vec<u8>> {
    let out = data.path().join(name);
    bench.run::<Train>(with.clone(), &[("signals", data.path())], &out)?;
    Ok(fs::read(out.join(WEIGHTS))?)
}

fn generate(bench: &Bench, data: &TempDir, count: usize) -> anyhow::Result<Signals> {
    let (model, out) = (data.path().join("model"), data.path().join("fake"));
    bench.run::<Generate>(json!({"count": count}), &[("model", &model)], &out)?;
    Signals::read(&out)
}

/// What `model.json` says of the basis, and some signals.
fn fit(with: &Value, data: &TempDir) -> (Value, Signals) {
    train(&Bench::default(), with, data, "model").unwrap();
    let basis = Model::read(&data.path().join("model")).unwrap().basis.unwrap();
    (basis, generate(&Bench::default(), data, 500).unwrap())
}

fn mean_and_deviation(values: impl Iterator<Item = f32>) -> [f32; 2] {
    let values = Vec::from_iter(values);
    let mean = values.iter().sum::<f32>() / values.len() as f32;
    [mean, (values.iter().map(|it| (it - mean).powi(2)).sum::<f32>() / values.len() as f32).sqrt()]
}

#[test]
fn bumps_are_aligned_and_come_back_at_their_places_widths_and_height() {
    let data = data(600, &[LENGTH], bump);
    let (basis, fake) = fit(&with(3000), &data);
    assert!(basis["align"] == "center" && basis["residual"] == false, "{basis}");
    assert!(basis["components"].as_u64().unwrap() <= 8, "{basis}");
    let real = Signals::read(data.path()).unwrap();
    let place = |row: &[f32]| row.iter().position(|&it| it > 0.9999).expect("a peak of 1") as f32;
    for feature in [place, |row: &[f32]| row.iter().sum()] {
        let [[mean, spread], found] =
            [&real, &fake].map(|it| mean_and_deviation(it.rows().map(feature)));
        assert!(
            (found[0] - mean).abs() < 0.2 * spread && (found[1] / spread - 1.0).abs() < 0.15,
            "{found:?}"
        );
    }
    assert!(fake.values.iter().all(|&it| it >= 0.0));
}

#[test]
fn dips_in_a_baseline_are_aligned_and_keep_the_baseline() {
    let (basis, fake) = fit(&with(300), &data(200, &[LENGTH], |it, at| 1.0 - 0.5 * bump(it, at)));
    assert!(basis["align"] == "center" && basis["peak"].is_null(), "{basis}");
    assert!(fake.rows().all(|row| (row[0] - 1.0).abs() < 1e-3));
}

#[test]
fn a_checkpoint_of_another_basis_is_not_resumed() {
    let (data, mut with) = (noisy_bumps(), with(6));
    let stopped = Bench { interrupt_at: Some(3), ..Bench::default() };
    train(&stopped, &with, &data, "broken").unwrap_err();
    with["architecture"] = json!({"preset": "basis", "align": "none"});
    let [resumed, whole] =
        ["broken", "model"].map(|it| train(&Bench::default(), &with, &data, it).unwrap());
    assert!(resumed == whole);
}

#[test]
fn an_image_of_too_many_rows_is_refused() {
    let error =
        train(&Bench::default(), &with(1), &data(2, &[1025, 2], bump), "model").unwrap_err();
    assert!(error.to_string().contains("at most 1024 rows"), "{error}");
}

#[test]
fn signals_that_are_simplest_where_they_lie_are_not_rolled() {
    let wave =
        |draws: Draws, at| draws.at(0).normal() * (at as f32 / 9.0).sin() + draws.at(1).normal();
    let (basis, _) = fit(&with(1), &data(200, &[LENGTH], wave));
    let expected = json!({"align": "none", "origin": 0, "components": 2, "free_shift": false, "residual": false, "peak": null, "range": [null, null]});
    assert_eq!(basis, expected);
}

#[test]
fn noise_comes_back_with_its_size_and_its_colour() {
    // The mean of two neighbours: its deviation is 0.0707, and its correlation at a lag of one is 0.5.
    let noise =
        |draws: Draws, at: usize| 0.05 * (draws.at(at).normal() + draws.at(at + 1).normal());
    let data = data(50, &[512], |draws, at| bump(draws, at) + noise(draws, at));
    let (basis, fake) = fit(&with(1500), &data);
    assert_eq!(basis["residual"], true);
    let quiet = || fake.rows().flat_map(|row| row[150..450].windows(2));
    let [_, deviation] = mean_and_deviation(quiet().map(|pair| pair[0]));
    let [product, _] = mean_and_deviation(quiet().map(|pair| pair[0] * pair[1]));
    let correlation = product / deviation.powi(2);
    assert!(
        (deviation / 0.0707 - 1.0).abs() < 0.1 && (correlation - 0.5).abs() < 0.06,
        "{deviation}, {correlation}"
    );
}

#[test]
fn an_image_is_rolled_along_its_last_axis_to_a_stripe_at_any_phase() {
    let stripe = |draws: Draws, at: usize| {
        let phase = (16.0 * draws.named("phase").uniform()) as usize;
        f32::from(at % 16 == phase) + 0.1 * draws.at(at).normal()
    };
    let (basis, fake) = fit(&with(1500), &data(300, &[6, 16], stripe));
    assert!(basis["align"] != "none" && fake.shape == [6, 16], "{basis}");
    let (mut phases, mut heights) = (std::collections::HashSet::new(), Vec::new());
    for image in fake.rows() {
        let column = |at: usize| image[at..].iter().step_by(16).sum::<f32>() / 6.0;
        let phase = (0..16).max_by(|&a, &b| column(a).total_cmp(&column(b))).unwrap();
        heights.push(column(phase));
        phases.insert(phase);
    }
    let [height, spread] = mean_and_deviation(heights.into_iter());
    assert!((height - 1.0).abs() < 0.05 && spread < 0.1, "{height} ± {spread}");
    assert_eq!(phases.len(), 16);
}

#[test]
fn the_noise_of_an_image_keeps_the_correlation_between_its_rows() {
    // Rows 0 and 1 are the same noise, and so are rows 2 and 3.
    let data = data(40, &[4, 128], |draws, at| 0.1 * draws.at(at / 256).at(at % 128).normal());
    let (_, fake) = fit(&with(500), &data);
    let correlation = |a: usize, b: usize| {
        let products =
            fake.rows().flat_map(|it| (0..128).map(move |at| it[128 * a + at] * it[128 * b + at]));
        mean_and_deviation(products)[0] / 0.01
    };
    let found = [correlation(0, 1), correlation(1, 2), correlation(2, 3)];
    assert!(found[0] > 0.8 && found[1].abs() < 0.1 && found[2] > 0.8, "{found:?}");
}

fn every_critic() -> Value {
    let mut with = with(6);
    with["critics"] = json!({"signal": 1, "derivative": 1, "moving-average": 1, "spectrum": 1});
    with
}

fn noisy_bumps() -> TempDir {
    data(80, &[LENGTH], |draws, at| bump(draws, at) + 0.01 * draws.at(at).normal())
}

#[test]
fn neither_cores_nor_an_interruption_nor_the_count_changes_a_byte() {
    let (data, with) = (noisy_bumps(), every_critic());
    let whole = train(&Bench::default(), &with, &data, "model").unwrap();
    let stopped = Bench { interrupt_at: Some(3), ..Bench::default() };
    assert!(train(&stopped, &with, &data, "broken").unwrap_err().is::<Interrupted>());
    let bench = Bench { cores: 3, ..Bench::default() };
    assert!(train(&bench, &with, &data, "broken").unwrap() == whole);
    assert_eq!(bench.log.lock().unwrap()[1], "resuming after step 3");
    let (few, many) =
        (generate(&bench, &data, 2).unwrap(), generate(&Bench::default(), &data, 70).unwrap());
    assert_eq!(few.values, many.values[..2 * LENGTH]);
}

#[test]
fn any_one_view_alone_teaches_the_generator_the_bumps_widths() {
    let data = data(300, &[LENGTH], bump);
    let area = |signals: &Signals| mean_and_deviation(signals.rows().map(|row| row.iter().sum()));
    let [mean, spread] = area(&Signals::read(data.path()).unwrap());
    for view in ["derivative", "spectrum"] {
        let mut with = with(2500);
        with["critics"] = json!({view: 1});
        let found = area(&fit(&with, &data).1);
        assert!(
            (found[0] - mean).abs() < 0.25 * spread && (found[1] / spread - 1.0).abs() < 0.2,
            "{view}: {found:?}"
        );
    }
}

#[test]
fn the_smallest_and_the_dullest_sets_train() {
    let constant = |_, at: usize| at as f32;
    for data in
        [data(1, &[LENGTH], bump), data(3, &[1], |it, _| it.normal()), data(9, &[5], constant)]
    {
        let real = Signals::read(data.path()).unwrap();
        let (_, fake) = fit(&with(20), &data);
        assert!(fake.shape == real.shape && fake.peak() < 10.0 * real.peak());
    }
}

#[test]
fn its_recipe_fills_in_only_what_is_not_set_and_its_settings_are_checked() {
    let check = |with| {
        (Builtin::of::<Train>().check)(&with, &Outlines { root: Path::new("."), inputs: [].into() })
    };
    let settings = check(
        json!({"architecture": {"preset": "basis"}, "schedule": {"epochs": 3}, "penalty": 2}),
    );
    let settings = settings.unwrap().settings;
    assert_eq!(settings["schedule"], json!({"epochs": 3, "batch_size": 64, "critic_steps": 1}));
    assert_eq!((&settings["penalty"], &settings["average"]), (&json!(2.0), &json!(0.999)));
    for (architecture, expected) in [
        (json!({"align": "peak"}), "architecture.align: it needs `preset: basis`"),
        (
            json!({"preset": "basis", "components": 0}),
            "architecture.components: must be from 1 to 512",
        ),
    ] {
        assert_eq!(check(json!({"architecture": architecture})).unwrap_err().to_string(), expected);
    }
    assert!(check(json!({"architecture": "basis", "schedule": 3})).is_err());
}

#[test]
fn a_model_that_lacks_an_array_of_its_basis_is_refused_by_name() {
    let data = noisy_bumps();
    let mut arrays =
        Arrays::from_safetensors(&train(&Bench::default(), &with(1), &data, "model").unwrap())
            .unwrap();
    arrays.0.remove("basis.residual.spectrum").unwrap();
    fs::write(data.path().join("model").join(WEIGHTS), arrays.to_safetensors().unwrap()).unwrap();
    let error = format!("{:#}", generate(&Bench::default(), &data, 1).unwrap_err());
    assert!(error.ends_with("the array `basis.residual.spectrum` is missing"), "{error}");
}

/// `tests/gpu/run` runs this.
mod gpu {
    use super::*;

    #[test]
    #[ignore = "needs a GPU"]
    fn training_and_generating_agree_with_the_cpu() {
        let (data, on_gpu) = (noisy_bumps(), Bench { gpu: Some(0), ..Bench::default() });
        let gap =
            |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
        let [cpu, gpu] = [(&Bench::default(), "cpu"), (&on_gpu, "model")].map(|(bench, name)| {
            train(bench, &every_critic(), &data, name).unwrap();
            Table::read(&data.path().join(name).join(LOSSES)).unwrap()
        });
        for name in
            ["signal_wasserstein", "derivative_wasserstein", "spectrum_wasserstein", "generator"]
        {
            let (a, b) = (cpu.column(name).unwrap(), gpu.column(name).unwrap());
            assert!(gap(a, b) < 0.05 * gap(a, &[0.0; 6]), "{name}: {a:?}, {b:?}");
        }
        let [a, b] = [&Bench::default(), &on_gpu].map(|it| generate(it, &data, 5).unwrap().values);
        assert!(a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-4));
    }
}
