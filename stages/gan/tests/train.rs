//! `train` and `generate`, run as the engine runs them.

use pipe_api::{Builtin, Interrupted, Outline, Outlines, testing::Bench};
use pipe_format_model::{LOSSES, MODEL, WEIGHTS};
use pipe_format_signals::{PARAMS, Signals};
use pipe_format_table::Table;
use pipe_gan::{Generate, Train};
use pipe_nn::Arrays;
use serde_json::{Value, from_value, json};
use std::{fs, path::Path};
use tempfile::TempDir;

fn folder_of(rows: Vec<Vec<f32>>) -> TempDir {
    let folder = TempDir::new().unwrap();
    Signals { shape: vec![rows[0].len()], values: rows.concat() }.write(folder.path()).unwrap();
    folder
}

fn waves(count: usize) -> TempDir {
    let wave = |row| (0..100).map(|at| (0.01 * (row * at) as f32).sin()).collect();
    folder_of((1..=count).map(wave).collect())
}

fn train(bench: &Bench, with: &Value, data: &TempDir, name: &str) -> anyhow::Result<Vec<Vec<u8>>> {
    let out = data.path().join(name);
    bench.run::<Train>(with.clone(), &[("signals", data.path())], &out)?;
    Ok([WEIGHTS, MODEL, LOSSES].map(|file| fs::read(out.join(file)).unwrap()).into())
}

#[test]
fn ten_dvgan_steps_agree_with_pytorch() {
    let fixture: Value = serde_json::from_str(include_str!("fixtures/ten_steps.json")).unwrap();
    for case in fixture.as_array().unwrap() {
        let (data, shape) = (TempDir::new().unwrap(), from_value(case["shape"].clone()).unwrap());
        Signals { shape, values: from_value(case["signals"].clone()).unwrap() }
            .write(data.path())
            .unwrap();
        let labels = Table([("label".into(), from_value(case["labels"].clone()).unwrap())].into());
        labels.write(&data.path().join(PARAMS)).unwrap();
        let files = train(&Bench::default(), &case["settings"], &data, "model").unwrap();
        let largest_gap = |found: Vec<f64>, expected: &Value| {
            let expected: Vec<f64> = from_value(expected.clone()).unwrap();
            assert_eq!(found.len(), expected.len());
            found.iter().zip(expected).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
        };

        let losses = Table::read(&data.path().join("model").join(LOSSES)).unwrap();
        for (name, expected) in case["losses"].as_object().unwrap() {
            let gap = largest_gap(losses.column(name).unwrap().to_vec(), expected);
            // Adam magnifies the rounding in a bias whose true gradient is zero.
            assert!(gap < 3e-4, "{name} is off by {gap}");
        }
        let weights = Arrays::from_safetensors(&files[0]).unwrap();
        for (name, expected) in case["every_seventh_weight"].as_object().unwrap() {
            let gap = largest_gap(
                weights.0[name].values.iter().step_by(7).map(|&it| it.into()).collect(),
                expected,
            );
            assert!(gap < 5e-6, "{name} is off by {gap}");
        }
    }
}

/// It has batch norm, dropout, both critics and several lanes.
fn narrow_paper(method: &str) -> Value {
    json!({
        "critics": {"signal": 0.5, "derivative": 0.5},
        "architecture": "paper",
        "width": 0.03,
        "optimizer": {"method": method},
        "schedule": {"epochs": 2, "batch_size": 40},
    })
}

#[test]
fn the_number_of_cores_changes_no_byte() {
    let (data, with) = (waves(50), narrow_paper("adam"));
    let on = |cores| {
        train(&Bench { cores, ..Bench::default() }, &with, &data, &format!("on{cores}")).unwrap()
    };
    assert!(on(1) == on(3));
}

#[test]
fn an_interrupted_training_resumes_to_the_same_bytes() {
    for (method, precision) in [("adam", "f32"), ("rmsprop", "f32"), ("adam", "bf16")] {
        let (data, mut with) = (waves(50), narrow_paper(method));
        with["precision"] = precision.into();
        for step in [1, 3] {
            let bench = Bench { interrupt_at: Some(step), ..Bench::default() };
            assert!(train(&bench, &with, &data, "broken").unwrap_err().is::<Interrupted>());
        }
        let bench = Bench::default();
        let resumed = train(&bench, &with, &data, "broken").unwrap();
        assert_eq!(bench.log.lock().unwrap()[0], "resuming after step 3");
        assert!(resumed == train(&bench, &with, &data, "unbroken").unwrap());
    }
}

#[test]
fn a_loss_that_is_not_finite_fails_the_job_and_names_the_step() {
    let with = json!({"optimizer": {"rate": 1e30}, "schedule": {"steps": 5, "critic_steps": 1}});
    let error = train(&Bench::default(), &with, &waves(8), "model").unwrap_err().to_string();
    assert!(error.starts_with("diverged at step 1: the generator's loss is"), "{error}");
}

#[test]
fn a_generated_signal_depends_only_on_the_model_the_seed_and_its_row() {
    let data = waves(12);
    train(&Bench::default(), &narrow_paper("adam"), &data, "model").unwrap();
    let generate = |count: usize, seed: u64, cores| {
        let (model, out) =
            (data.path().join("model"), data.path().join(format!("fake{count}-{seed}")));
        let bench = Bench { cores, ..Bench::default() };
        bench
            .run::<Generate>(json!({"count": count, "seed": seed}), &[("model", &model)], &out)
            .unwrap();
        Signals::read(&out).unwrap()
    };
    let (few, many) = (generate(3, 0, 1), generate(150, 0, 2));
    assert_eq!((many.count(), &many.shape[..]), (150, &[100][..]));
    assert_eq!(few.values, many.values[..300]);
    assert!(many.row(0) != many.row(64) && many.row(0) != generate(1, 1, 1).row(0));
}

#[test]
fn what_cannot_train_is_refused_before_it_runs() {
    let outline = Outline { shape: Some(vec![100]), count: Some(50), ..Outline::default() };
    let inputs = Outlines { root: Path::new("."), inputs: [("signals", &outline)].into() };
    let (dense, head) = (json!({"dense": {"units": 128}}), json!({"dense": {"units": 1}}));
    let cases = [
        (
            json!({"architecture": "papr"}),
            "architecture: unknown name `papr`; did you mean `paper`?",
        ),
        (
            json!({"critics": {"derivitive": 1}}),
            "critics: unknown name `derivitive`; did you mean `derivative`?",
        ),
        (
            json!({"clip": 0.01}),
            "clip: clipping stands in place of the gradient penalty; add `penalty: 0`",
        ),
        (
            json!({"architecture": "pulsar"}),
            "architecture: `pulsar` is for images, and these signals are series",
        ),
        (json!({"critics": {"signal": 0}}), "critics: one needs a weight above 0"),
        (
            json!({"schedule": {"steps": 1, "epochs": 1}}),
            "schedule.epochs: give `steps` or `epochs`, and set the other to null",
        ),
        (
            json!({"architecture": {"generator": [dense]}}),
            "architecture.generator.0: the generator makes [128], but the signals are [100]; end it with `crop`",
        ),
        (
            json!({"architecture": {"generator": [dense, {"reshape": [10, 10]}]}}),
            "architecture.generator.1: cannot reshape [128] to [10, 10]: give [length, channels] with a product of 128",
        ),
        (
            json!({"architecture": {"critic": [{"dense": {"units": 4, "batch_norm": true}}, head]}}),
            "architecture.critic.0: batch norm mixes samples, but a critic is penalised for each one",
        ),
        (
            json!({"architecture": {"critic": [{"conv": {"channels": 4, "kernal": 3}}]}}),
            "architecture.critic.0.conv.kernal: unknown setting `kernal`; did you mean `kernel`?",
        ),
        (
            json!({"architecture": {"critic": [{"dense": {"units": u64::MAX}}, head]}}),
            "architecture.critic.0: a layer handles at most 67108864 values for one signal",
        ),
        (
            json!({"architecture": {"critic": []}}),
            "architecture.critic.0: the network has no layer with weights",
        ),
    ];
    for (with, expected) in cases {
        assert_eq!(
            (Builtin::of::<Train>().check)(&with, &inputs).unwrap_err().to_string(),
            expected
        );
    }
}

#[test]
fn any_mix_of_views_trains_and_each_changes_the_generator() {
    let (data, views) = (
        waves(8),
        ["signal", "signal-again", "derivative", "second-derivative", "moving-average", "spectrum"],
    );
    let mut models = std::collections::HashSet::new();
    for count in 1..=views.len() {
        let critics =
            serde_json::Map::from_iter(views[..count].iter().map(|&view| (view.into(), json!(1))));
        let with = json!({"critics": critics, "width": 0.25, "schedule": {"steps": 2}});
        let files = train(&Bench::default(), &with, &data, "model").unwrap();
        assert!(
            String::from_utf8_lossy(&files[2])
                .contains(&format!("{}_wasserstein", views[count - 1]))
        );
        assert!(models.insert(files[0].clone()));
    }
}

#[test]
fn bf16_gives_other_bytes_than_f32_and_the_same_on_any_cores() {
    let data = waves(20);
    let on = |precision, cores| {
        let with = json!({"precision": precision, "schedule": {"steps": 3}});
        train(&Bench { cores, ..Bench::default() }, &with, &data, "model").unwrap()
    };
    assert!(on("bf16", 1) == on("bf16", 2) && on("bf16", 1) != on("f32", 1));
}

#[test]
fn signals_at_the_scale_of_strain_are_refused() {
    let data = folder_of(vec![vec![1e-21; 8]; 4]);
    let error = train(&Bench::default(), &json!({}), &data, "model").unwrap_err().to_string();
    assert_eq!(
        error,
        "the signals' largest magnitude is 1e-21; `preprocess` them with the step `normalize`"
    );
}

#[test]
fn a_training_too_large_for_the_machine_fails_before_it_allocates() {
    let data = folder_of(vec![vec![1.0; 2]; 65_536]);
    let wide = json!({"transposed_conv": {"channels": 1, "kernel": 1, "stride": 1 << 25}});
    let with = json!({"architecture": {"latent": 2, "generator": [wide, "crop"]}, "schedule": {"batch_size": 65_536}});
    let error = train(&Bench::default(), &with, &data, "model").unwrap_err().to_string();
    assert!(error.starts_with("this training needs at least 16392.0 GiB of memory"), "{error}");
}

/// `tests/gpu/run` runs these.
mod gpu {
    use super::*;
    use pipe_format_table::classes::Classes;
    use pipe_gan::{Beginning, Trainer, TrainingSet};
    use pipe_nn::{
        Backend,
        cuda::{Cuda, Products},
    };

    fn on_gpu() -> Bench {
        Bench { gpu: Some(0), ..Bench::default() }
    }

    fn ten_steps(backend: &impl Backend, case: &Value) -> Vec<f32> {
        let settings: Train = from_value(case["settings"].clone()).unwrap();
        let [shape, values] = ["shape", "signals"].map(|name| case[name].clone());
        let signals =
            Signals { shape: from_value(shape).unwrap(), values: from_value(values).unwrap() };
        let labels =
            Vec::from_iter(case["labels"].as_array().unwrap().iter().map(Value::to_string));
        let classes = case["settings"].get("condition").map(|_| Classes::of(&labels));
        let networks =
            settings.networks(&signals.shape, classes.as_ref().map(|it| it.names.len())).unwrap();
        let mut trainer = Trainer::new(
            backend,
            &settings,
            &networks,
            TrainingSet { signals, classes },
            Beginning::default(),
        )
        .unwrap();
        while trainer.step() < 10 {
            trainer.advance().unwrap();
        }
        let weights = trainer.generator_weights().unwrap().0.into_iter();
        let weights =
            weights.filter(|(name, _)| name.ends_with("weight")).flat_map(|it| it.1.values);
        trainer.losses().unwrap().iter().copied().chain(weights).collect()
    }

    fn gap(a: &[f32], b: &[f32]) -> f32 {
        assert_eq!(a.len(), b.len());
        a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap()
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn ten_steps_agree_with_the_cpu() {
        let fixture: Value = serde_json::from_str(include_str!("fixtures/ten_steps.json")).unwrap();
        for case in fixture.as_array().unwrap() {
            let found = ten_steps(&Cuda::open(0, Products::Exact).unwrap(), case);
            let gap = gap(&found, &ten_steps(&Train::default().cpu(), case));
            println!("{gap:e}");
            assert!(gap < 5e-4, "off by {gap} in {}", case["settings"]);
        }
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn a_training_repeats_and_resumes_to_the_same_bytes_and_moves_between_devices() {
        let data = waves(20);
        for precision in ["f32", "bf16"] {
            let with = json!({"precision": precision, "schedule": {"steps": 6}});
            let stop = |bench, step, name| {
                let bench = Bench { interrupt_at: Some(step), ..bench };
                assert!(train(&bench, &with, &data, name).unwrap_err().is::<Interrupted>());
            };
            let [broken, moved] = ["broken", "moved"].map(|name| format!("{name}-{precision}"));
            let whole = train(&on_gpu(), &with, &data, "model").unwrap();
            stop(on_gpu(), 2, &broken);
            assert!(whole == train(&on_gpu(), &with, &data, &broken).unwrap());

            stop(on_gpu(), 2, &moved);
            stop(Bench::default(), 4, &moved);
            let bench = on_gpu();
            train(&bench, &with, &data, &moved).unwrap();
            assert_eq!(bench.log.lock().unwrap()[0], "resuming after step 4");
            let [a, b] = ["model", &moved].map(|name| {
                let losses = Table::read(&data.path().join(name).join(LOSSES)).unwrap();
                Vec::from_iter(losses.column("signal_loss").unwrap().iter().map(|&it| it as f32))
            });
            assert!(gap(&a, &b) < 0.05 * gap(&a, &[0.0; 6]), "{a:?}, {b:?}");
        }
    }

    /// A training that is interrupted at every step never sends one twice, and so makes no graph.
    #[test]
    #[ignore = "needs a GPU"]
    fn graphs_change_no_byte_of_a_dvgan_of_the_usual_length() {
        let wave = |row| (0..1024).map(|at| (0.001 * (row * at) as f32).sin()).collect();
        let data = folder_of((1..=20).map(wave).collect());
        let small = json!({"critics": {"signal": 1, "derivative": 1}});
        for mut with in [small, narrow_paper("rmsprop")] {
            with["schedule"] = json!({"steps": 6, "batch_size": 8, "critic_steps": 2});
            let name = format!("stepwise-{}", with["architecture"].is_null());
            for step in 1..6 {
                let bench = Bench { interrupt_at: Some(step), ..on_gpu() };
                assert!(train(&bench, &with, &data, &name).unwrap_err().is::<Interrupted>());
            }
            let stepwise = train(&on_gpu(), &with, &data, &name).unwrap();
            assert!(stepwise == train(&on_gpu(), &with, &data, "model").unwrap(), "{with}");
        }
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn either_device_generates_the_same_signals_whatever_their_count() {
        let data = waves(12);
        train(&on_gpu(), &narrow_paper("adam"), &data, "model").unwrap();
        let generate = |bench: Bench, count: usize| {
            let (model, out) = (data.path().join("model"), data.path().join("fake"));
            bench.run::<Generate>(json!({"count": count}), &[("model", &model)], &out).unwrap();
            Signals::read(&out).unwrap()
        };
        let (many, on_cpu) = (generate(on_gpu(), 70), generate(Bench::default(), 70));
        assert_eq!(generate(on_gpu(), 3).values, many.values[..300]);
        assert!(gap(&many.values, &on_cpu.values) < 1e-4 * on_cpu.peak());
    }
}
