use crate::{column, error, fixture, notes, overlap, real, run, signals};
use pipe_api::testing::Bench;
use pipe_signals::{Extract, Load, Preprocess};
use rand::{RngExt, SeedableRng};
use rust_hdf5::H5File;
use serde_json::{Value, json};
use std::{fs, path::Path, process::Command};
use tempfile::TempDir;

const START: f64 = 1_200_000_000.0;
const RATE: usize = 256;
const SECONDS: usize = 200;

/// A strain file in the making.
struct Strain {
    samples: Vec<f64>,
    quality: Vec<u32>,
    injections: Vec<u32>,
}

impl Strain {
    /// White noise with a standard deviation of 1e-21, under a far louder slow wave.
    fn new() -> Self {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        let mut noise = || (0..12).map(|_| rng.random_range(-0.5..0.5)).sum::<f64>();
        let sample = |at: usize| 1e-21 * (noise() + 300.0 * (at as f64 * 0.05).sin());
        // Continuous-wave injections are on throughout, as in most of GWOSC's data.
        let (quality, injections) = (vec![127; SECONDS], vec![0b10111; SECONDS]);
        Self { samples: (0..RATE * SECONDS).map(sample).collect(), quality, injections }
    }

    fn save(&self, path: &Path, detector: &str, start: f64) {
        let file = H5File::create(path).unwrap();
        let strain = file.create_group("strain").unwrap().new_dataset::<f64>();
        let strain = strain.shape([self.samples.len() as u64]).create("Strain").unwrap();
        strain.write_raw(&self.samples).unwrap();
        for (name, value) in [("Xstart", start), ("Xspacing", 1.0 / RATE as f64)] {
            let attribute = strain.new_attr::<f64>().shape(()).create(name).unwrap();
            attribute.write_numeric(&value).unwrap();
        }
        file.create_group("meta").unwrap().write_vlen_strings("Detector", &[detector]).unwrap();
        let quality = file.create_group("quality").unwrap();
        for (group, name, mask) in
            [("simple", "DQmask", &self.quality), ("injections", "Injmask", &self.injections)]
        {
            let dataset = quality.create_group(group).unwrap().new_dataset::<u32>();
            dataset.shape([mask.len() as u64]).create(name).unwrap().write_raw(mask).unwrap();
        }
        file.close().unwrap();
    }
}

/// A folder with the strain and the table, and the settings that name them.
fn project(strain: &Strain, triggers: &str) -> (TempDir, Value) {
    let folder = TempDir::new().unwrap();
    strain.save(&folder.path().join("h1.hdf5"), "H1", START);
    fs::write(folder.path().join("triggers.csv"), triggers).unwrap();
    let with =
        json!({"strain": folder.path(), "triggers": folder.path().join("*.csv"), "length": 256});
    (folder, with)
}

fn at(seconds: &[f64]) -> String {
    seconds.iter().fold("GPStime\n".into(), |text, time| format!("{text}{}\n", START + time))
}

fn times(out: &TempDir) -> Vec<f64> {
    column(out, "time").iter().map(|time| time - START).collect()
}

fn deviation(samples: &[f32]) -> f32 {
    (samples.iter().map(|it| it * it).sum::<f32>() / samples.len() as f32).sqrt()
}

#[test]
fn strain_of_order_1e_21_whitens_to_unit_variance_with_the_glitch_in_the_middle() {
    let mut strain = Strain::new();
    strain.samples[100 * RATE + 64] += 30e-21;
    let (_folder, with) = project(&strain, &at(&[100.25, 20.5, 50.5, 150.5, 197.5]));
    let out = run::<Extract>(with.clone(), None);
    let found = signals(&out);
    assert_eq!(times(&out), [100.25, 20.5, 50.5, 150.5, 197.5]);
    assert!((found.row(0)[128] - 29.0).abs() < 4.0, "{}", found.row(0)[128]);
    // The high-pass takes 10 of the 128 Hz.
    assert!((deviation(&found.values[256..]) - 0.96).abs() < 0.06);

    let again = TempDir::new().unwrap();
    Bench { cores: 3, ..Bench::default() }.run::<Extract>(with, &[], again.path()).unwrap();
    assert_eq!(signals(&again), found);
}

fn psds(out: &TempDir) -> Vec<Vec<f64>> {
    let file = npyz::NpyFile::new(fs::File::open(out.path().join("psd.npy")).unwrap()).unwrap();
    let bins = file.shape()[1] as usize;
    file.into_vec::<f64>().unwrap().chunks(bins).map(<[f64]>::to_vec).collect()
}

#[test]
fn each_glitch_keeps_the_psd_of_its_own_noise() {
    let mut strain = Strain::new();
    strain.samples[100 * RATE..].iter_mut().for_each(|sample| *sample *= 0.01);
    let (_folder, with) = project(&strain, &at(&[150.5, 900.5, 50.5]));
    let out = run::<Extract>(with, None);
    assert_eq!(column(&out, "psd_row"), [0.0, 1.0]);
    let psds = psds(&out);
    assert_eq!((psds.len(), psds[0].len()), (2, RATE + 1));
    for (psd, deviation) in psds.iter().zip([1e-23, 1e-21]) {
        // From 28 Hz up, clear of the slow wave.
        let level = psd[56..256].iter().sum::<f64>() / 200.0;
        let white = 2.0 * deviation * deviation / RATE as f64;
        assert!((level / white - 1.0).abs() < 0.05, "{level:e}");
    }
}

#[test]
#[ignore = "needs the real data in PIPE_REAL_DATA, and python3 with SciPy and h5py"]
fn real_data_psds_agree_with_scipy() {
    let folder = TempDir::new().unwrap();
    let triggers = folder.path().join("event.csv");
    fs::write(&triggers, "event_time,ifo\n1126259462.42,H1\n1126259462.42,L1\n").unwrap();
    let ours = psds(&run::<Extract>(json!({"strain": real("strain"), "triggers": triggers}), None));
    for (row, name) in ["H-H1", "L-L1"].into_iter().enumerate() {
        let mut python = Command::new("python3");
        python.arg(fixture("scipy_psd.py"));
        python.arg(real(&format!("strain/{name}_LOSC_4_V2-1126259446-32.hdf5")));
        assert!(python.arg(folder.path().join("psd.npy")).status().unwrap().success());
        let theirs = &psds(&folder)[0];
        assert_eq!(ours[row].len(), theirs.len());
        let errors = ours[row].iter().zip(theirs).map(|(ours, theirs)| (ours / theirs - 1.0).abs());
        let worst = errors.fold(0.0, f64::max);
        println!("{name}: the PSD differs by at most {worst:e} of its value");
        assert!(worst < 1e-6);
    }
}

#[test]
fn a_loud_glitch_in_the_psds_segment_changes_little() {
    let mut strain = Strain::new();
    let whitened = |strain: &Strain| {
        let (_folder, with) = project(strain, &at(&[100.5]));
        signals(&run::<Extract>(with, None)).values
    };
    let quiet = whitened(&strain);
    strain.samples[110 * RATE] += 1e-16;
    let beside = whitened(&strain);
    assert!(overlap(&quiet, &beside) > 0.99);
    assert!((deviation(&beside) / deviation(&quiet) - 1.0).abs() < 0.1);
}

#[test]
fn triggers_that_cannot_be_trusted_are_skipped_and_counted() {
    let mut strain = Strain::new();
    strain.samples[50 * RATE..52 * RATE].fill(f64::NAN);
    strain.quality[100] = 126;
    strain.quality[108] = 0;
    strain.injections[150] = 0b10101;
    // A trigger needs half a second, and the filter's reach of one more, on each side.
    let kept = [1.5, 48.5, 53.5, 98.5, 151.5, 198.5];
    let skipped = [-3.0, 200.0, 1.25, 198.75, 48.75, 51.0, 53.25, 98.75, 105.0, 151.25];
    let (_folder, with) = project(&strain, &at(&[&skipped[..], &kept].concat()));
    let out = run::<Extract>(with, None);
    assert_eq!(times(&out), kept);
    assert_eq!(
        notes(&out),
        "chose 16 of 16 triggers; skipped 2 outside the strain files, 2 too near a file's edge, 1 in \
         or beside seconds that fail the DATA flag, 3 in or beside a gap, 1 on a hardware \
         injection, 1 with too little data for a PSD"
    );
    assert!(signals(&out).rows().all(|row| (deviation(row) - 1.0).abs() < 0.25));
}

#[test]
fn triggers_are_filtered_and_meet_their_own_detectors_strain() {
    let table = "Gravity Spy;;;\r\n\r\nIFO;Event Time;ml_label;ml_confidence\r\n\
        H1;1200000030,5;Blip;0,95\r\nH1;1200000030,52;Blip;0,95\r\nl1;1200000030,5;blip;99%\r\n\
        H1;1200000060,5;Blip;0,5\r\nH1;1200000070,5;Tomte;1\r\nH1;1200000230,5;Blip;0,9\r\n;;;\r\n";
    let (folder, mut with) = project(&Strain::new(), table);
    let mut other = Strain::new();
    other.samples[30 * RATE + 128] += 30e-21;
    other.save(&folder.path().join("l1.hdf5"), "L1", START);
    Strain::new().save(&folder.path().join("later.h5"), "H1", START + 200.0);
    (with["label"], with["confidence"]) = (json!("Blip"), json!(0.9));

    let out = run::<Extract>(with.clone(), None);
    assert_eq!(times(&out), [30.5, 30.5, 230.5]);
    assert_eq!(
        Vec::from_iter(signals(&out).rows().map(|row| row[128] > 20.0)),
        [false, true, false]
    );
    let left = "leaving 1 with another label, 1 with a confidence below 0.9, 1 that repeat another";
    assert_eq!(notes(&out), format!("chose 3 of 6 triggers, {left}"));
    with["detector"] = json!("l1");
    assert_eq!(signals(&run::<Extract>(with, None)).values, signals(&out).row(1));
}

#[test]
fn bad_input_and_an_empty_result_say_why() {
    let cases = [
        (
            &*at(&[900.5]),
            "no trigger is left: chose 1 of 1 triggers; skipped 1 outside the strain files. The triggers run from GPS 1200000900.5 to 1200000900.5; the strain is H1 from 1200000000 to 1200000200",
        ),
        ("when,label\n1,Blip\n", "triggers.csv: no column is named `event_time` or `GPStime`"),
        ("GPStime\n1200000030.5\nsoon\n", "triggers.csv: line 3 has `soon` under `GPStime`"),
        ("GPStime\n1.20000E+09\n", "a spreadsheet may have rounded off"),
        ("GPStime,ifo\n1200000030.5,H1\n1200000040.5\n", "line 3 has 1 cells, and the header 2"),
    ];
    let strain = Strain::new();
    for (table, expected) in cases {
        let (_folder, with) = project(&strain, table);
        let message = error::<Extract>(with, None);
        assert!(message.contains(expected), "{message}");
    }
    let (folder, with) = project(&strain, &at(&[30.5]));
    let second = folder.path().join("second.hdf5");
    strain.save(&second, "L1", START);
    assert!(error::<Extract>(with.clone(), None).contains("the triggers have no column `ifo`"));
    fs::write(&second, &fs::read(&second).unwrap()[..100_000]).unwrap();
    assert!(error::<Extract>(with.clone(), None).contains("second.hdf5: it is cut short"));
    fs::copy(fixture("formats/same/gzip.h5"), &second).unwrap();
    assert!(error::<Extract>(with, None).contains("second.hdf5: it has no `strain/Strain`"));
}

#[test]
#[ignore = "needs the real data in PIPE_REAL_DATA, and python3 with GWpy"]
fn real_data_gw150914_stands_out_and_agrees_with_gwpy() {
    let (folder, time) = (TempDir::new().unwrap(), "1126259462.42");
    let (triggers, theirs) = (folder.path().join("event.csv"), folder.path().join("gwpy.npy"));
    fs::write(&triggers, format!("event_time,ifo\n{time},H1\n{time},L1\n")).unwrap();
    let in_band = |whitened: &TempDir, high: usize| {
        let steps = json!([{"bandpass": {"low": 35, "high": high}}, {"crop": {"length": 16384}}]);
        signals(&run::<Preprocess>(json!({"steps": steps}), Some(whitened)))
    };
    let with = json!({"strain": real("strain"), "triggers": triggers, "length": 20480});
    let ours = run::<Extract>(with, None);
    for (row, name) in ["H-H1", "L-L1"].into_iter().enumerate() {
        let strain = real(&format!("strain/{name}_LOSC_4_V2-1126259446-32.hdf5"));
        let mut python = Command::new("python3");
        python.arg(fixture("gwpy_whiten.py")).arg(strain).args([time, "20480"]).arg(&theirs);
        assert!(python.status().unwrap().success());
        let theirs = run::<Load>(json!({"path": theirs, "sample_rate": 4096}), None);
        for high in [350, 1700] {
            let (ours, theirs) = (in_band(&ours, high), in_band(&theirs, high).values);
            let (overlap, scale) =
                (overlap(ours.row(row), &theirs), deviation(ours.row(row)) / deviation(&theirs));
            println!("{name}, 35 to {high} Hz: correlation {overlap:.4}, scale {scale:.3}");
            assert!(overlap > 0.99 && (scale - 1.0).abs() < 0.05);
        }
        // The energy in each 50 ms of the four seconds.
        let banded = in_band(&ours, 350);
        let energies: Vec<f32> =
            banded.row(row).windows(205).map(|it| deviation(it).powi(2)).collect();
        let loudest = |part: &[f32]| part.iter().copied().fold(0.0, f32::max);
        let (event, rest) = (
            loudest(&energies[7900..8300]),
            loudest(&energies[..7400]).max(loudest(&energies[8500..])),
        );
        println!("{name}: the event has {:.1} times the energy of anything else", event / rest);
        assert!(event > 1.5 * rest);
    }
}

#[test]
#[ignore = "needs the real data in PIPE_REAL_DATA"]
fn real_data_triggers_parse_under_either_set_of_names() {
    let (folder, old) = (TempDir::new().unwrap(), real("strain/gravity-spy-o3a-sample.csv"));
    let renamed = fs::read_to_string(&old).unwrap().replacen("GPStime", "event_time", 1);
    let renamed =
        renamed.replacen(",confidence,", ",ml_confidence,", 1).replacen(",label,", ",ml_label,", 1);
    fs::write(folder.path().join("new.csv"), renamed).unwrap();
    let [old, new] = [old, folder.path().join("new.csv")].map(|triggers| {
        let with = json!({"strain": real("strain"), "triggers": triggers, "label": "Blip", "confidence": 0.9});
        error::<Extract>(with, None)
    });
    assert_eq!(old, new);
    assert!(old.starts_with("no trigger is left: chose 10 of 170 triggers"), "{old}");
    assert!(old.contains("skipped 10 outside the strain files"), "{old}");
}

#[test]
fn a_title_is_no_header_and_detectors_count_under_any_name() {
    let (strain, [one, two]) = (Strain::new(), [50.5, 100.5].map(|it| START + it));
    let table = format!("event_time,observatory,snr\n{one},L1,9\n{two},H1,9\n");
    for triggers in [
        format!("Date,2024-01-01\nTime,12:00\n\n{table}"),
        format!("# Blips with GPS time and SNR\n{}", table.replace(',', " ")),
    ] {
        let (_folder, mut with) = project(&strain, &triggers);
        with["detector"] = json!("H1");
        assert_eq!(times(&run::<Extract>(with, None)), [100.5], "{triggers}");
    }
}
