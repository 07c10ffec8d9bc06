//! The paper's study.

use crate::fixture::*;
use pipe_api::Origin;
use serde_json::json;
use std::fs;

const WGAN: [u8; 3] = [213, 94, 0];
const DVGAN: [u8; 3] = [0, 114, 178];
const DIVERGED: &str = "the training diverged at step 412";

fn skipped(uses: &str, upstream: &[Origin]) -> Vec<Origin> {
    let mut lineage = made_by(uses, json!({}), upstream);
    lineage[0].key = None;
    lineage
}

/// Scores are 0.1, 0.2, 0.3, 0.4 and 0.45 by seed for a WGAN, and a tenth of that for a DVGAN.
fn ablation(data_sets: &[&str], diverges: impl Fn(&str, &str, usize) -> bool) -> Pipeline {
    let mut pipeline = Pipeline::new();
    let bank = made_by("simulate", json!({"waveform": "bbh", "count": 20000}), &[]);
    for &data in data_sets {
        let simulate = made_by("simulate", json!({"waveform": data, "count": 9000}), &[]);
        let real =
            made_by("preprocess", json!({"steps": ["normalize"], "holdout": 3000}), &simulate);
        write_signals(&pipeline.add("a", &[("dataset", data)], &real), data, 0.0, &mut rng(&real));
        let models = [
            ("wgan", json!({"signal": 1.0}), 1.0),
            ("dvgan", json!({"signal": 0.5, "derivative": 0.5}), 0.1),
        ];
        for ((model, critics, scale), seed) in
            models.iter().flat_map(|it| (0..5).map(move |seed| (it, seed)))
        {
            let axes = [("dataset", data), ("model", model), ("seed", &seed.to_string())];
            let schedule =
                json!({"steps": 600, "epochs": null, "batch_size": 32, "critic_steps": 2});
            let settings = json!({
                "critics": critics, "architecture": "small", "width": 1, "schedule": schedule,
                "penalty": 10.0, "seed": seed,
            });
            let train = made_by("train", settings, &real);
            if diverges(data, model, seed) {
                pipeline.fail("b", &axes, &train, DIVERGED);
                let generate = skipped("generate", &train);
                pipeline.fail("c", &axes, &generate, DIVERGED);
                pipeline.fail("d", &axes, &skipped("evaluate.score", &generate), DIVERGED);
                pipeline.fail("e", &axes, &skipped("evaluate.tsne", &generate), DIVERGED);
                if data == "bbh" {
                    pipeline.fail("f", &axes, &skipped("evaluate.match", &generate), DIVERGED);
                }
                continue;
            }
            let rng = &mut rng(&train);
            let views: Vec<&str> =
                critics.as_object().unwrap().keys().map(String::as_str).collect();
            write_model(&pipeline.add("b", &axes, &train), &views, rng);
            let generate = made_by("generate", json!({"count": 6000, "seed": seed}), &train);
            write_signals(&pipeline.add("c", &axes, &generate), data, 0.05 * *scale as f32, rng);
            let compared = [&generate[..1], &real[..1], &train[..1], &simulate].concat();
            let score = scale * [0.1, 0.2, 0.3, 0.4, 0.45][seed];
            let folder = pipeline.add(
                "d",
                &axes,
                &made_by("evaluate.score", json!({"count": 3000}), &compared),
            );
            fs::write(
                folder.join("metrics.json"),
                json!({"score": score, "accuracy": 0.5 + score}).to_string(),
            )
            .unwrap();
            write_embedding(
                &pipeline.add(
                    "e",
                    &axes,
                    &made_by("evaluate.tsne", json!({"perplexity": 40}), &generate),
                ),
                rng,
            );
            if data == "bbh" {
                let folder = pipeline.add(
                    "f",
                    &axes,
                    &made_by(
                        "evaluate.match",
                        json!({"count": 500}),
                        &[&bank[..], &generate].concat(),
                    ),
                );
                let metrics = json!({
                    "match": 1.0 - score / 10.0, "rmse": score / 5.0, "shift": score,
                    "ks_m1": score, "ks_m2": score, "ks_m1_p": score * 1e-9, "ks_m2_p": score,
                });
                fs::write(folder.join("metrics.json"), metrics.to_string()).unwrap();
                write_masses(&folder, rng);
            }
        }
    }
    pipeline
}

#[test]
fn every_table_and_figure() {
    let diverges = |data: &str, model: &str, seed| (data, model, seed) == ("bbh", "wgan", 0);
    let report = ablation(&["pulse", "ringdown", "bbh", "blip"], diverges)
        .report(shipped("ablation", json!({"title": "DVGAN ablation"})));
    let per_data_set =
        |stem: &str| ["bbh", "blip", "pulse", "ringdown"].map(|it| format!("{stem}-{it}"));
    let figures = [
        &["figure-1-q-transform-blip".into()][..],
        &per_data_set("figure-3-losses"),
        &["figure-3-stability".into()],
        &[
            "figure-4-signals-close-up".into(),
            "figure-4-signals-magnified".into(),
            "figure-4-signals".into(),
        ],
        &per_data_set("figure-5-tsne"),
        &["figure-6-masses-bbh".into(), "figure-a-answer".into()],
    ];
    assert_eq!(report.figures(), figures.concat());

    report.says(
        "Data set | WGAN | WGAN Paper | DVGAN | DVGAN Paper | \
        Pulse | 0.290 +0.160 −0.190 | 0.029 +0.018 −0.011 | \
        0.029 +0.016 −0.019 | 0.009 +0.008 −0.008 | Ringdown |",
    );
    report.says("BBH | 0.338 +0.112 −0.138 4 of 5, 1 diverged | 0.499 +0.000 −0.001 |");
    report.says("0.199 +0.135 −0.137 | Blip (simulated) | 0.290");
    report.says("0.9971 +0.0019 −0.0016 | 0.9917 |");
    // The generator's loss is a weighted mean over the critics, which would flatter the DVGAN.
    let curves = report.file("figure-3-losses-bbh.svg");
    assert!(curves.contains("Derivative critic") && !curves.to_lowercase().contains("generator"));
    report.says("Figure 5d. t-SNE, Blip (simulated).");
    report.says("seed = 1 for BBH, WGAN, otherwise seed = 0.");
    report.says(
        "BBH, WGAN, seed = 0: diverged . No result in b, c, d, e, f. \
        the training diverged at step 412",
    );
    report.says("4,305 parameters.");
    report.says("dense 1 | 1 | 4,097 |");
    report
        .says("critics.signal | 1 WGAN | train (input b, 40 jobs) | critics.signal | 0.5 DVGAN |");
    report.says("simulate (upstream of f, 1 job) | count | 20000 |");
    report.says("Derivative critic spread | – | 0.14");
    report.says("leaves out jobs without a value");
    assert!(!report.text().contains("Smoke test"));

    let rows: Vec<&str> = report.file("results.csv").lines().collect();
    assert_eq!(rows[0], "input,dataset,model,seed,metric,value,status,source,key");
    assert!(rows.iter().any(|row| row.starts_with("d,pulse,wgan,0,score,0.1,ok,simulated,k")));
    assert!(rows.iter().any(|row| row.starts_with("b,bbh,wgan,0,signal_wasserstein_spread,,div")));
    assert!(!rows.iter().any(|row| row.contains(",wgan,") && row.contains("derivative")));
    assert!(rows.contains(&"f,bbh,wgan,0,rmse,,diverged,simulated,"));
    assert_eq!(
        rows.len(),
        1 + 40 * 2 + 10 * 7 + 20 * (2 + 4) + 2,
        "a header, the metrics, the stability and two other failures"
    );
}

#[test]
fn a_model_that_always_diverges_leaves_gaps() {
    let mut pipeline = ablation(&["bbh"], |_, model, _| model == "wgan");
    pipeline.inputs.retain(|name, _| name != "e");
    let report =
        pipeline.report(shipped("ablation", json!({"smoke_test": true, "note": "A short run."})));
    report.says("Smoke test.");
    report.says("A short run.");
    report.says("BBH | 0 of 5, 5 diverged | 0.499");
    // Only the title of its row has the colour of the model that failed.
    let [wgan, dvgan] = [WGAN, DVGAN].map(|rgb| report.pixels("figure-4-signals", rgb));
    assert!(wgan < 1500 && dvgan > 3000, "{wgan} and {dvgan}");
}

#[test]
fn the_seed_draws_the_signals_that_are_shown() {
    let mut pipeline = ablation(&["pulse"], |_, _, _| false);
    pipeline.inputs.retain(|name, _| name == "a");
    let shown = |seed| {
        pipeline.report(shipped("ablation", json!({"seed": seed}))).0.remove("figure-4-signals.png")
    };
    assert!(shown(1) == shown(1) && shown(1) != shown(2));
}

#[test]
fn a_users_model_and_data_set_join_table_one() {
    let mut pipeline = ablation(&["pulse", "mine"], |_, _, _| false);
    pipeline.inputs.retain(|name, _| ["a", "c", "d"].contains(&name.as_str()));
    let axes = [("dataset", "pulse"), ("model", "diffusion"), ("seed", "0")];
    let model = made_by("run", json!({}), &[]);
    let folder = pipeline.add("c", &axes, &model);
    write_signals(&folder, "pulse", 0.1, &mut rng(&model));
    fs::remove_file(folder.join("meta.json")).unwrap();
    let folder =
        pipeline.add("d", &axes, &made_by("evaluate.score", json!({"count": 250}), &model));
    fs::write(folder.join("metrics.json"), r#"{"score": 0.25}"#).unwrap();
    let broken = pipeline.inputs["c"][0].folder.clone().unwrap();
    fs::write(broken.join("signals.npy"), "").unwrap();

    let report = pipeline.report(shipped("ablation", json!({})));
    report.says("WGAN | WGAN Paper | DVGAN | DVGAN Paper | diffusion | Pulse |");
    report.says("0.009 +0.008 −0.008 | 0.250 | mine | 0.290 +0.160 −0.190 | – |");
    report.says("Unreadable (c, mine, DVGAN, seed = 0): cannot read signals.npy");
    assert!(report.pixels("figure-4-signals", [204, 121, 167]) > 2000, "the third model is drawn");
}

#[test]
fn table_one_is_also_latex_and_markdown_and_each_figure_svg() {
    let output =
        ablation(&["pulse", "a_b|<i>&\\xηω"], |_, model, seed| (model, seed) == ("wgan", 4))
            .report(shipped("ablation", json!({})));
    let (latex, markdown) = (output.file("table-1.tex"), output.file("table-1.md"));
    let row = "| Pulse | 0.250 (+0.150 −0.150) (4 of 5, 1 diverged) | 0.029 (+0.018 −0.011) | **0.029** (+0.016 −0.019) |";
    assert!(markdown.replace(" (simulated)", "").contains(row), "{markdown}");
    assert!(markdown.contains(r"a\_b\|\<i\>\&\\x"), "{markdown}");
    assert!(
        latex.contains("& \\textbf{0.029}$^{+0.016}_{-0.019}$ & 0.009$^{+0.008}_{-0.008}$ \\\\\n"),
        "{latex}"
    );
    assert!(latex.contains(r"a\_b$|$$<$i$>$\&\textbackslash{}x$\eta$$\omega$"), "{latex}");
    for figure in output.figures() {
        let svg = output.file(&format!("{figure}.svg"));
        assert!(
            svg.contains("<polyline") && svg.contains("<text") && !svg.contains("<i>"),
            "{figure}"
        );
    }
}
