//! The pulsar experiment, on simulated and on real candidates.

use super::*;

const PULSARS: &str = "--profile quick --set schedule.steps=2 --set basis.steps=2 --set epochs=1 --set plots=[sub-bands]";

#[test]
fn the_pulsar_experiment_shows_images_and_its_f1_table_under_either_recipe() {
    let project = project();
    let options =
        format!("{PULSARS} --set 'sizes={{pulsars: 60, others: 90, tested: 50, trained: 40}}'");
    let output = run(&project, "pulsar", &options).exits(0);
    assert!(output.path("report", "figure-4-images-sub-bands.png").exists());
    let page = output.read("report", "index.html");
    let rows = [
        "Sub-bands (simulated)",
        "As they are<",
        "Repeated<",
        "DVGAN<",
        "Basis",
        "at random phases",
        "0.973",
        "ResNet",
        "0.983",
    ];
    assert!(rows.iter().all(|text| page.contains(text)));

    let arguments = "pipe plan pipelines/pulsar.yaml --profile paper --json train";
    let paper = project.sh(arguments).stdout;
    assert_eq!((paper.matches("\"wgan\"").count(), paper.matches("dvgan").count()), (6, 0));
}

#[test]
#[ignore = "needs the real data in PIPE_REAL_DATA"]
fn real_data_two_paths_switch_the_pulsar_experiment_to_real_candidates() {
    let folder = format!("{}/pulsar", std::env::var("PIPE_REAL_DATA").unwrap());
    let options =
        format!("{PULSARS} --set sizes.tested=1 --set pulsars={folder} --set others={folder}");
    let project = project();
    let output = run(&project, "pulsar-htru", &options).exits(0);
    assert!(output.read("report", "results.csv").contains("too few signals,real"));
}
