use crate::{assert_close, column, error, fixture, real, run, signals};
use pipe_format_signals::npy;
use pipe_signals::{Load, Simulate};
use serde_json::json;
use std::{fs, io::Write, process::Command};
use tempfile::TempDir;

const CANDIDATE: &str = "<?xml version='1.0'?><phcf>
<Section name='FFT'><SubBands nBins='1' nSub='1' format='02X' min='7' max='8'>00</SubBands></Section>
<Section name='FFT-PDMPd'>
<SubIntegrations nBins='2' nSub='2' format='02X' min='-1' max='1'>\r\n00F\r\nf 33FF\t</SubIntegrations>
<SubBands nBins='1' nSub='2' format='02X' min='0' max='5'>3366</SubBands>
</Section></phcf>";

#[test]
fn a_folder_of_candidates_loads_plain_or_gzipped() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("a.phcx"), CANDIDATE).unwrap();
    let file = fs::File::create(folder.path().join("b.phcx.gz")).unwrap();
    // PulsarHunter puts the sections inside <body>.
    let other = CANDIDATE.replace("<phcf>", "<phcf><body>").replace("</phcf>", "</body></phcf>");
    let other = other.replace("3366", "6633");
    flate2::write::GzEncoder::new(file, Default::default()).write_all(other.as_bytes()).unwrap();
    let corners = |plot: &str| {
        let images = signals(&run::<Load>(json!({"path": folder.path(), "plot": plot}), None));
        assert_eq!(images.shape, [48, 48]);
        Vec::from_iter(
            images.rows().flat_map(|image| [0, 47, 47 * 48, 48 * 48 - 1].map(|at| image[at])),
        )
    };
    assert_eq!(corners("sub-integrations"), [-1.0, 1.0, -0.6, 1.0]);
    assert_eq!(corners("sub-bands"), [1.0, 1.0, 2.0, 2.0, 2.0, 2.0, 1.0, 1.0]);
}

#[test]
fn a_damaged_candidate_is_named() {
    let folder = TempDir::new().unwrap();
    let cases = [
        ("</Section></phcf>", "", "its XML is damaged"),
        ("PDMPd", "other", "it has no section with `pdmp` in its name"),
        ("33FF", "33", "<SubIntegrations> has 3 values, for 2 rows of 2"),
        ("33FF", "33FG", "<SubIntegrations> is not hexadecimal"),
        ("nBins='2'", "nBins='1e30'", "<SubIntegrations> has 4 values"),
        ("min='-1'", "min='nan'", "<SubIntegrations> has no number `min`"),
    ];
    for (from, to, expected) in cases {
        fs::write(folder.path().join("bad.phcx"), CANDIDATE.replace(from, to)).unwrap();
        let message = error::<Load>(json!({"path": folder.path()}), None);
        assert!(message.contains(&format!("bad.phcx: {expected}")), "{message}");
    }
}

#[test]
fn a_simulated_pulsar_is_at_its_phase_and_dispersion_bends_only_its_sub_bands() {
    let lags = |plot: &str| {
        let with = json!({"waveform": "pulsar", "plot": plot, "count": 8, "snr": 3000, "duty": 0.05, "scintillation": 0, "drift": 0, "dispersion": 0.1});
        let out = run::<Simulate>(with, None);
        let (images, mut lags) = (signals(&out), [0.0; 2]);
        for (image, phase) in images.rows().zip(column(&out, "phase")) {
            for (lag, row) in lags.iter_mut().zip([&image[..48], &image[47 * 48..]]) {
                let turn = |at: usize| {
                    std::f64::consts::TAU * ((at as f64 + 0.5) / 48.0 - 0.5 / 64.0 - phase)
                };
                let part = |wave: fn(f64) -> f64| {
                    (0..48).map(|at| f64::from(row[at]) * wave(turn(at))).sum::<f64>()
                };
                *lag += (part(f64::sin).atan2(part(f64::cos)) / std::f64::consts::TAU / 8.0) as f32;
            }
        }
        lags
    };
    assert_close(&lags("sub-bands"), &[-0.05, 0.05], 0.003);
    let [first, last] = lags("sub-integrations");
    assert!((first - last).abs() < 0.002 && first.abs() < 0.01);
}

#[test]
fn non_pulsars_are_of_three_kinds_and_settings_of_series_are_refused() {
    let out = run::<Simulate>(json!({"waveform": "non-pulsar", "count": 90}), None);
    assert!(
        (0..3)
            .all(|kind| column(&out, "kind").iter().filter(|&&it| it == f64::from(kind)).count()
                > 15)
    );
    assert!(signals(&out).values.iter().all(|value| (0.0..=1.0).contains(value)));
    assert!(
        error::<Simulate>(json!({"waveform": "pulsar", "sample_rate": 9}), None)
            .contains("has none")
    );
    assert!(
        error::<Simulate>(json!({"waveform": "bbh", "plot": "sub-bands"}), None)
            .contains("no image")
    );
}

#[test]
#[ignore = "needs the real data in PIPE_REAL_DATA, and python3 with Pillow"]
fn real_data_candidates_agree_with_a_reading_in_python() {
    let folder = TempDir::new().unwrap();
    let theirs = folder.path().join("theirs.npy");
    for name in ["HTRU_1_PHCX_Candidate_1.phcx", "HTRU_2_PHCX_Candidate_1.phcx.gz"] {
        for (plot, tag) in [("sub-integrations", "SubIntegrations"), ("sub-bands", "SubBands")] {
            let (path, mut python) = (real("pulsar").join(name), Command::new("python3"));
            assert!(
                python
                    .arg(fixture("phcx.py"))
                    .arg(&path)
                    .arg(tag)
                    .arg(&theirs)
                    .status()
                    .unwrap()
                    .success()
            );
            let ours = signals(&run::<Load>(json!({"path": path, "plot": plot}), None));
            assert_close(&ours.values, &npy::read(&theirs).unwrap().values, 2e-7);
        }
    }
}
