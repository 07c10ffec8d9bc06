use crate::{Rows, case, measure, run, with_holdout};
use pipe_api::metrics::Metrics;
use pipe_evaluate::{ClassAugmentation, Classes, Distribution, Repeat};
use pipe_format_signals::{HOLDOUT_PARAMS, Meta, PARAMS, Signals};
use pipe_nn::Draws;
use serde_json::{Value, json};
use std::fs;
use tempfile::TempDir;

/// So many signals with this row of `params.csv`, and a bump in this one of four places.
type Group<'a> = (usize, &'a str, usize);

fn rows(name: &str, groups: &[Group]) -> Rows {
    let places = groups.iter().flat_map(|&(count, _, place)| vec![place; count]);
    let noise = |row: usize, at: usize| Draws::new(0).named(name).at(row).at(at).normal();
    let value =
        |row, place, at: usize| 1e-20 * (5.0 * f32::from(at / 16 == place) + noise(row, at));
    places
        .enumerate()
        .map(|(row, place)| (0..64).map(|at| value(row, place, at)).collect())
        .collect()
}

fn write_table(folder: &TempDir, file: &str, header: &str, groups: &[Group]) {
    let lines = groups.iter().map(|(count, line, _)| format!("{line}\n").repeat(*count));
    fs::write(folder.path().join(file), format!("{header}\n{}", String::from_iter(lines))).unwrap();
}

fn inputs(training: &[Group], held: &[Group], header: &str, fake: &[Group]) -> TempDir {
    let folder = with_holdout(&rows("real", training), &rows("held", held), &rows("fake", fake));
    write_table(&folder, &format!("real/{PARAMS}"), "label", training);
    write_table(&folder, &format!("real/{HOLDOUT_PARAMS}"), "label", held);
    write_table(&folder, &format!("fake/{PARAMS}"), header, fake);
    folder
}

fn briefly() -> Value {
    json!({"steps": 150})
}

const TWO: [Group; 2] = [(60, "a", 0), (60, "b", 1)];

#[track_caller]
fn assert_has(metrics: &Metrics, expected: &[(&str, f64)]) {
    for (name, value) in expected {
        assert!((metrics[*name] - value).abs() < 1e-12, "{name} in {metrics:?}");
    }
}

#[test]
fn the_confusion_and_the_accuracies_of_a_counted_case() {
    // The classes are easy, so the classifier is wrong just where a signal has a wrong label.
    let training = [(90, "Koi_Fish", 0), (10, "real", 1), (40, "=Tomte", 2)];
    let held = [(9, "Koi_Fish", 0), (1, "Koi_Fish", 2), (4, "real", 1), (6, "=Tomte", 2)];
    let fake = [(12, "koi fish", 0), (4, "koi fish", 1), (2, "real", 1), (2, "real", 0)];
    let folder = inputs(&training, &held, "label", &fake);
    let output = run::<Classes>(briefly(), folder.path(), 1).unwrap();
    let expected = "set,class,predicted,share,count
        real,'=Tomte,'=Tomte,1.0,6 real,'=Tomte,Koi_Fish,0.0,0 real,'=Tomte,real,0.0,0
        real,Koi_Fish,'=Tomte,0.1,1 real,Koi_Fish,Koi_Fish,0.9,9 real,Koi_Fish,real,0.0,0
        real,real,'=Tomte,0.0,0 real,real,Koi_Fish,0.0,0 real,real,real,1.0,4
        generated,'=Tomte,'=Tomte,0.0,0 generated,'=Tomte,Koi_Fish,0.0,0 generated,'=Tomte,real,0.0,0
        generated,Koi_Fish,'=Tomte,0.0,0 generated,Koi_Fish,Koi_Fish,0.75,12 generated,Koi_Fish,real,0.25,4
        generated,real,'=Tomte,0.0,0 generated,real,Koi_Fish,0.5,2 generated,real,real,0.5,2";
    let table = fs::read_to_string(output.folder.path().join("confusion.csv")).unwrap();
    assert_eq!(Vec::from_iter(table.lines()), Vec::from_iter(expected.split_whitespace()));

    let metrics = pipe_measures::metrics::read(output.folder.path()).unwrap().numbers;
    let counted = [
        ("recognised", 0.625),
        // Of the two classes that were generated.
        ("recognised_real", 0.95),
        ("recognition_gap", 0.325),
        ("recognised_Koi_Fish", 0.75),
        ("recognised_class_real", 0.5),
        ("recognised_real_Koi_Fish", 0.9),
        ("recognised_real_=Tomte", 1.0),
        ("too_few_signals", 4.0),
    ];
    assert_has(&metrics, &counted);
    assert!(metrics.contains_key("copied_Koi_Fish"));
    assert!(
        !metrics.keys().any(|name| name.contains("nn_accuracy") || name == "recognised_=Tomte")
    );
}

#[test]
fn each_class_gets_what_the_distribution_stage_gives_for_it_alone() {
    let fake = [(70, "a", 0), (60, "b", 3)];
    let folder = inputs(&TWO, &TWO, "label", &fake);
    let metrics = measure::<Classes>(briefly(), folder.path());
    let (training, held, fake) = (rows("real", &TWO), rows("held", &TWO), rows("fake", &fake));
    for (class, real, generated) in [("a", 0..60, 0..70), ("b", 60..120, 70..130)] {
        let alone = with_holdout(&training[real.clone()], &held[real], &fake[generated]);
        let alone = measure::<Distribution>(json!({}), alone.path());
        for metric in ["nn_accuracy", "precision", "recall", "copied"] {
            assert_eq!(metrics[&format!("{metric}_{class}")], alone[metric], "{metric}_{class}");
        }
    }
    assert!(metrics["nn_accuracy_a"] < 0.65 && metrics["worst_nn_accuracy"] == 1.0, "{metrics:?}");
    let on_three_cores = run::<Classes>(briefly(), folder.path(), 3).unwrap();
    assert_eq!(
        pipe_measures::metrics::read(on_three_cores.folder.path()).unwrap().numbers,
        metrics
    );
}

#[test]
fn one_small_class_leaves_no_worst_accuracy_and_one_copied_class_is_found() {
    let folder = inputs(&TWO, &[(60, "a", 0), (7, "b", 1)], "label", &TWO);
    let fake = [&rows("fake", &TWO)[..60], &rows("real", &TWO)[60..]].concat().concat();
    Signals { shape: vec![64], values: fake }.write(&folder.path().join("fake")).unwrap();
    let metrics = measure::<Classes>(briefly(), folder.path());
    assert_has(&metrics, &[("too_few_signals", 7.0), ("copied_b", 1.0), ("worst_copied", 1.0)]);
    assert!(metrics["worst_copied_p"] < 1e-3 && metrics["copied_a"] < 0.2, "{metrics:?}");
    assert!(metrics.contains_key("nn_accuracy_a") && !metrics.contains_key("worst_nn_accuracy"));
}

#[test]
fn classes_that_cannot_be_compared_are_named() {
    let refuses = |folder: TempDir, with: Value, expected: &str| {
        let message = run::<Classes>(with, folder.path(), 1).unwrap_err();
        assert!(message.contains(expected), "{message}");
    };
    let with_fake = |header, line| inputs(&TWO, &TWO, header, &[(3, line, 0)]);
    let unknown = "not among the real ones: there is no class `c`; there are: `a`, `b`";
    refuses(with_fake("label", "c"), briefly(), unknown);
    refuses(with_fake("share_a,share_c", "0.5,0.5"), briefly(), unknown);
    refuses(with_fake("share_a,share_b", "0.5,0.5"), briefly(), "are hybrids");
    refuses(with_fake("share_a,share_b", "2,-1"), briefly(), "row 0 of params.csv has the shares");
    refuses(with_fake("snr", "8"), briefly(), "no column `label`; there are: `snr`");
    refuses(with_fake("label", "a"), json!({"column": "kind"}), "no column `kind`");
    refuses(with_fake("label", "a"), json!({"classifier": "vgg"}), "one of: cnn, resnet");
    refuses(with_fake("label", "a"), json!({"classifier": [{"reshape": [7]}]}), "cannot reshape");
    refuses(inputs(&TWO[..1], &TWO[..1], "label", &TWO), briefly(), "expected 2 to 256 classes");
    refuses(inputs(&TWO, &[(3, "c", 2)], "label", &TWO), briefly(), "has no training signal");
    refuses(inputs(&TWO, &[], "label", &TWO), briefly(), "holds no signals out");
    let unlabelled = with_fake("label", "a");
    fs::remove_file(unlabelled.path().join("fake").join(PARAMS)).unwrap();
    refuses(unlabelled, briefly(), "train its model with `condition: label`");
}

/// Each class has two places, and the real training signals show only the first.
const BOTH_PLACES: [Group; 4] = [(30, "a", 0), (30, "a", 2), (50, "b", 1), (50, "b", 3)];

#[test]
fn added_signals_teach_what_their_classes_or_their_shares_say() {
    let added = |header, [first, second]: [&str; 2]| {
        let folder = inputs(&TWO, &BOTH_PLACES, header, &[(60, first, 2), (60, second, 3)]);
        measure::<ClassAugmentation>(briefly(), folder.path())
    };
    let right = added("label", ["a", "b"]);
    let alone = right["accuracy_alone"];
    assert!(alone < 0.9, "{right:?}");
    assert_has(&right, &[("accuracy_added", 1.0), ("gain", 1.0 - alone)]);
    let hybrids = added("share_b,share_a", ["0.2,0.8", "0.8,0.2"]);
    assert_has(&hybrids, &[("accuracy_added", 1.0), ("accuracy_alone", alone)]);
    assert_has(&added("label", ["b", "a"]), &[("accuracy_added", 0.5), ("accuracy_alone", alone)]);
}

#[test]
fn a_hybrid_counts_with_all_its_shares_and_not_as_its_largest() {
    // In the third place `a` leads in three rows of four, but `b` has the greater mean share.
    let fake = [(90, "0.55,0.45", 2), (30, "0,1", 2), (60, "0,1", 1)];
    let folder = inputs(&TWO, &[(50, "a", 0), (50, "b", 2)], "share_a,share_b", &fake);
    let linear = json!({"steps": 300, "classifier": [{"conv": {"channels": 2, "kernel": 16, "stride": 16}}]});
    let metrics = measure::<ClassAugmentation>(linear, folder.path());
    assert!(metrics["accuracy_added"] > 0.8, "{metrics:?}");
}

#[test]
fn augmentation_refuses_a_leak_needs_enough_tests_and_notices_another_scale() {
    let held = [(60, "a", 0), (9, "b", 1)];
    let folder = inputs(&TWO, &held, "label", &held);
    let replace_fake = |values| {
        Signals { shape: vec![64], values }.write(&folder.path().join("fake")).unwrap();
        run::<ClassAugmentation>(briefly(), folder.path(), 1)
    };
    let output = replace_fake(rows("fake", &held).concat()).unwrap();
    let metrics = pipe_measures::metrics::read(output.folder.path()).unwrap().numbers;
    assert_eq!(metrics, [("too_few_signals".into(), 9.0)].into());
    assert!(
        output.log.contains("`b` has 9") && !output.folder.path().join("warnings.txt").exists()
    );

    let leak = replace_fake(rows("held", &held).concat()).unwrap_err();
    assert!(leak.starts_with("69 held-out signals are also among"), "{leak}");
    let quiet = replace_fake(rows("fake", &held).concat().iter().map(|it| it / 9.0).collect());
    let warning = fs::read_to_string(quiet.unwrap().folder.path().join("warnings.txt")).unwrap();
    assert!(warning.contains("`inject`"));
}

#[test]
fn repeat_goes_round_the_signals_and_their_rows() {
    let folder = case(&[("signals", &[vec![1.0, 2.0], vec![3.0, 4.0]])]);
    write_table(&folder, "signals/params.csv", "label,f0", &[(1, "a,1", 0), (1, "b,2", 0)]);
    let output = run::<Repeat>(json!({"count": 3}), folder.path(), 1).unwrap();
    let out = output.folder.path();
    assert_eq!(Signals::read(out).unwrap().values, [1.0, 2.0, 3.0, 4.0, 1.0, 2.0]);
    assert_eq!(fs::read_to_string(out.join(PARAMS)).unwrap(), "label,f0\na,1\nb,2\na,1\n");
    assert!(Meta::read(out).unwrap().generated);
}
