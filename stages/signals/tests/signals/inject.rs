use crate::{error, fixture, overlap, real, run, signals};
use pipe_api::{Interrupted, testing::Bench};
use pipe_fft::Float;
use pipe_format_signals::{Meta, npy};
use pipe_signals::{Blend, Extract, Inject, Preprocess, Simulate};
use rust_hdf5::H5File;
use serde_json::{Value, json};
use std::{collections::BTreeMap, fs, path::Path, process::Command};
use tempfile::TempDir;

fn glitches(count: usize) -> TempDir {
    run::<Simulate>(json!({"waveform": "glitch", "count": count}), None)
}

fn mergers(count: usize) -> TempDir {
    run::<Simulate>(json!({"waveform": "bbh", "count": count}), None)
}

fn merged(mut with: Value, more: Value) -> Value {
    with.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    with
}

fn strain(out: &TempDir) -> Vec<f64> {
    let file = H5File::open(out.path().join("strain.hdf5")).unwrap();
    file.dataset("H1:INJECTED_STRAIN").unwrap().read_raw().unwrap()
}

fn cells(out: &TempDir, table: &str, name: &str) -> Vec<String> {
    let mut table = csv::Reader::from_path(out.path().join(table)).unwrap();
    let column = table.headers().unwrap().iter().position(|it| it == name).unwrap();
    table.records().map(|row| row.unwrap()[column].into()).collect()
}

fn numbers(out: &TempDir, table: &str, name: &str) -> Vec<f64> {
    cells(out, table, name).iter().map(|cell| cell.parse().unwrap()).collect()
}

/// The same noise as `with` gives, with injections too weak to change it.
fn noise_of(with: &Value, input: &TempDir) -> TempDir {
    run::<Inject>(merged(with.clone(), json!({"snr": 1e-30})), Some(input))
}

/// The one-sided periodogram of a stretch at 4,096 Hz, with each bin's frequency.
fn periodogram(samples: &[f64]) -> impl Iterator<Item = (f64, f64)> + use<> {
    let (fft, length) = (Float::real_forward(samples.len()), samples.len() as f64);
    let mut spectrum = fft.make_output_vec();
    fft.process(&mut samples.to_vec(), &mut spectrum).unwrap();
    let bins = spectrum.into_iter().enumerate();
    bins.map(move |(bin, it)| (bin as f64 * 4096.0 / length, 2.0 * it.norm_sqr() / 4096.0 / length))
}

/// A PSD that the files of these tests hold exactly, since it is a straight line in the logarithms.
fn sloped(frequency: f64) -> f64 {
    1e-42 / frequency.powi(2)
}

fn write_sloped(folder: &Path, power: f64) -> Value {
    let path = folder.join(format!("noise-{power}.txt"));
    let lines = [5.0, 100.0, 4000.0].map(|it| format!("{it} {:e}\n", sloped(it).powf(power)));
    fs::write(&path, format!("# hertz density\n0 0\n{}", lines.concat())).unwrap();
    json!(path)
}

#[test]
fn strain_has_the_psd_and_the_snrs_asked_for() {
    let folder = TempDir::new().unwrap();
    let psd = json!({"file": write_sloped(folder.path(), 1.0), "holds": "psd"});
    let asd = json!({"file": write_sloped(folder.path(), 0.5), "holds": "asd"});
    for (input, psd, whitened) in [(glitches(4), psd, true), (mergers(4), asd, false)] {
        let with = json!({"snr": [8, 30], "psd": psd, "whitened": whitened, "jitter": 0.5,
                          "sample_rate": 4096, "duration": 32});
        let out = run::<Inject>(with.clone(), Some(&input));
        let noise = strain(&noise_of(&with, &input));
        let added = Vec::from_iter(strain(&out).iter().zip(&noise).map(|(a, b)| a - b));
        let [times, asked, reached] =
            ["time", "snr", "snr_reached"].map(|name| numbers(&out, "truth.csv", name));
        assert_eq!(times.len(), 4);
        for (row, time) in times.into_iter().enumerate() {
            assert!((time - (5.5 + 7.0 * row as f64)).abs() <= 0.5);
            let near = &added[(time * 4096.0) as usize - 8192..][..16384];
            let terms = periodogram(near).filter(|it| it.0 >= 10.0);
            let snr = terms.map(|(at, power)| 2.0 * power / sloped(at)).sum::<f64>().sqrt();
            assert!((snr / asked[row] - 1.0).abs() < 1e-3, "{snr} for {}", asked[row]);
            assert!((reached[row] / asked[row] - 1.0).abs() < 1e-9);
        }
        // Differences of neighbours flatten this slope, so the periodogram does not leak.
        let steps = Vec::from_iter(noise.windows(2).take(120_000).map(|it| it[1] - it[0]));
        let gain = |at: f64| (2.0 * (std::f64::consts::PI * at / 4096.0).sin()).powi(2);
        for band in [20.0..120.0, 1000.0..1100.0] {
            let bins = periodogram(&steps).filter(|it| band.contains(&it.0));
            let ratios = Vec::from_iter(bins.map(|(at, power)| power / gain(at) / sloped(at)));
            let mean = ratios.iter().sum::<f64>() / ratios.len() as f64;
            assert!((mean - 1.0).abs() < 0.06, "{band:?}: {mean}");
        }
    }
}

#[test]
fn what_the_filters_leave_of_a_signal_is_not_scaled_up_in_silence() {
    let (input, out) = (glitches(4), tempfile::tempdir().unwrap());
    let with = json!({"snr": 10, "low_frequency": 1500});
    let bench = pipe_api::testing::Bench::default();
    let error = bench.run::<Inject>(with, &[("signals", input.path())], out.path()).unwrap_err();
    assert!(format!("{error:#}").contains("`low_frequency` leave only 0."), "{error:#}");
    let warnings =
        |with| run::<Inject>(with, Some(&input)).path().join(pipe_api::WARNINGS).exists();
    assert!(
        warnings(json!({"snr": 10, "low_frequency": 60}))
            && !warnings(json!({"snr": 10, "low_frequency": 1}))
    );
}

#[test]
fn extract_gives_the_signals_back() {
    let input = glitches(4);
    let noise = noise_of(&json!({"duration": 64, "start": 1_240_000_000}), &input);
    let with = json!({"strain": noise.path().join("strain.hdf5"), "snr": 300, "jitter": 1});
    let out = run::<Inject>(with, Some(&input));
    let [strain, triggers] = ["strain.hdf5", "truth.csv"].map(|name| out.path().join(name));
    let back = run::<Extract>(json!({"strain": strain, "triggers": triggers, "length": 938}), None);
    assert_eq!(cells(&back, "params.csv", "label"), cells(&input, "params.csv", "label"));
    for (ours, theirs) in signals(&back).rows().zip(signals(&input).rows()) {
        assert!(overlap(ours, theirs) > 0.97, "{}", overlap(ours, theirs));
    }
    assert_eq!(cells(&out, "truth.csv", "psd_row"), ["0"; 4]);
    let (bench, linked) = (pipe_api::testing::Bench::default(), tempfile::tempdir().unwrap());
    bench
        .run::<Extract>(json!({"length": 938}), &[("injected", out.path())], linked.path())
        .unwrap();
    assert_eq!(signals(&linked), signals(&back));

    // Their own times and SNRs do not pass for those of a second injection.
    let again = run::<Inject>(json!({"snr": 9, "times": [10, 20]}), Some(&back));
    assert_eq!(numbers(&again, "truth.csv", "time"), [10.0, 20.0]);
    assert_eq!(numbers(&again, "truth.csv", "source_snr"), [300.0; 2]);
}

#[test]
fn a_psd_is_of_the_strain_around_its_injection_whatever_came_before() {
    let input = glitches(3);
    let noise = noise_of(&json!({"duration": 64}), &input);
    let last_scale = |times: Value| {
        let with = json!({"strain": noise.path().join("strain.hdf5"), "snr": 9, "times": times,
                          "welch": {"segment": 16}});
        let out = run::<Inject>(with, Some(&input));
        let [scales, rows] = ["scale", "psd_row"].map(|name| numbers(&out, "truth.csv", name));
        (scales[2], rows)
    };
    let (overlapping, apart) = (last_scale(json!([20, 30, 40])), last_scale(json!([10, 12, 40])));
    assert_eq!((overlapping.1, apart.1), (vec![0.0, 1.0, 2.0], vec![0.0, 0.0, 1.0]));
    assert_eq!(overlapping.0, apart.0);
}

#[test]
fn signals_get_unit_noise_and_keep_their_holdout_and_columns() {
    let input = run::<Preprocess>(json!({"holdout": 100}), Some(&glitches(400)));
    let out = run::<Inject>(json!({"output": "signals", "snr": [8, 30]}), Some(&input));
    for (array, table) in [("signals.npy", "params.csv"), ("holdout.npy", "holdout_params.csv")] {
        assert_eq!(cells(&out, table, "label"), cells(&input, table, "label"));
        let [clean, noisy] = [&input, &out].map(|it| npy::read(&it.path().join(array)).unwrap());
        let (asked, mut excess, mut variance) = (numbers(&out, table, "snr"), 0.0, 0.0);
        for (row, snr) in asked.iter().enumerate() {
            let energy: f64 = noisy.row(row).iter().map(|&it| f64::from(it * it)).sum();
            let recovered = overlap(noisy.row(row), clean.row(row)) * energy.sqrt();
            excess += (recovered - snr) / asked.len() as f64;
            variance += (energy - recovered * recovered) / 937.0 / asked.len() as f64;
        }
        assert!(excess.abs() < 0.3 && (variance - 1.0).abs() < 0.02, "{excess} {variance}");
    }

    let generated = run::<Blend>(json!({"count": 2}), Some(&input));
    let with = json!({"output": "signals", "snr": 1, "sample_rate": 2048});
    let other = run::<Inject>(with.clone(), Some(&generated));
    let meta = Meta::read(other.path()).unwrap();
    assert_eq!(
        (meta.generated, meta.sample_rate, signals(&other).size()),
        (true, Some(2048.0), 469)
    );
    assert!(!other.path().join("holdout.npy").exists());
    let same_seed = signals(&run::<Inject>(with, Some(&input)));
    assert!(overlap(signals(&other).row(0), same_seed.row(0)).abs() < 0.2);
}

#[test]
fn the_seed_decides_and_the_cores_do_not() {
    let input = glitches(3);
    for (output, file) in [("strain", "strain.hdf5"), ("signals", "signals.npy")] {
        let attempt = |seed: u64, bench: Bench| {
            let (out, with) = (TempDir::new()?, json!({"output": output, "snr": 9, "seed": seed}));
            bench.run::<Inject>(with, &[("signals", input.path())], out.path())?;
            anyhow::Ok(fs::read(out.path().join(file))?)
        };
        let bytes = |seed, cores| attempt(seed, Bench { cores, ..Bench::default() }).unwrap();
        assert!(bytes(1, 1) == bytes(1, 3) && bytes(1, 1) != bytes(2, 1));
        let stopped = attempt(1, Bench { interrupt_at: Some(1), ..Bench::default() });
        assert!(stopped.unwrap_err().is::<Interrupted>());
    }
}

#[test]
fn injections_across_the_blocks_of_a_long_strain_are_whole() {
    // A block ends at 256 s, and the first two injections share their padding.
    let (input, with) = (glitches(3), json!({"psd": "white", "times": [255.6, 256, 520]}));
    let out = run::<Inject>(merged(with.clone(), json!({"snr": 20})), Some(&input));
    let (output, noise) = (strain(&out), strain(&noise_of(&with, &input)));
    assert_eq!(output.len(), 523 * 4096);
    let energy: f64 = output.iter().zip(&noise).map(|(a, b)| (a - b).powi(2)).sum();
    assert!((energy / 1200.0 - 1.0).abs() < 0.01, "{energy}");
    for seconds in noise.chunks_exact(4 * 4096) {
        let variance = seconds.iter().map(|it| it * it).sum::<f64>() / seconds.len() as f64;
        assert!((variance - 1.0).abs() < 0.06, "{variance}");
    }
}

#[test]
fn what_cannot_be_injected_is_named() {
    let (input, folder) = (glitches(4), TempDir::new().unwrap());
    let (psd, asd) = (write_sloped(folder.path(), 1.0), write_sloped(folder.path(), 0.5));
    let gapped = folder.path().join("H1.hdf5");
    let mut samples = strain(&noise_of(&json!({"duration": 32}), &input));
    samples[20 * 4096] = f64::NAN;
    let file = H5File::create(&gapped).unwrap();
    let series = file.new_dataset::<f64>().shape([samples.len() as u64]).create("strain").unwrap();
    series.write_raw(&samples).unwrap();
    for (name, value) in [("x0", 0.0), ("dx", 1.0 / 4096.0)] {
        series.new_attr::<f64>().shape(()).create(name).unwrap().write_numeric(&value).unwrap();
    }
    file.close().unwrap();
    let cases = [
        (json!({"times": [0.5]}), "injection 0 at GPS 0.5 passes the edge of the data"),
        (json!({"strain": gapped, "times": [5, 1e30]}), "passes the edge of the data"),
        (json!({"times": [5, 5.1]}), "injection 1 at GPS 5.1 overlaps the one at 5"),
        (json!({"spacing": 1, "jitter": 0.5}), "injections would overlap"),
        (json!({"strain": gapped, "times": [20.5]}), "GPS 20.5: it would be in or beside a gap"),
        (json!({"strain": gapped, "times": [20.5], "psd": "white"}), "in or beside a gap"),
        (json!({"strain": gapped, "times": [5], "welch": {"fft": 8}}), "too little data for a PSD"),
        (json!({"strain": gapped, "duration": 8}), "duration: the file of `strain` has its own"),
        (json!({"times": [9, 5]}), "times: expected a list of rising times"),
        (json!({"count": 5}), "count: it asks for 5 injections, of 4 signals"),
        (json!({"duration": 1e12}), "over the limit"),
        (
            json!({"sample_rate": 1_234.567_891}),
            "sample_rate: 1234.567891 Hz over 4096 Hz is no ratio",
        ),
        (json!({"snr": {"mean": 9, "sd": 1}}), "snr: a normal distribution goes below 0"),
        (json!({"output": "signals", "psd": "white"}), "psd: it is for `output: strain`"),
        (json!({"psd": psd}), "{file: PATH, holds: psd}"),
        (json!({"psd": {"file": psd, "holds": "asd"}}), "write `holds: psd`"),
        (json!({"psd": {"file": asd, "holds": "psd"}}), "write `holds: asd`"),
        (json!({"psd": {"file": psd, "holds": "psd"}, "low_frequency": 2}), "it starts at 5 Hz"),
        (json!({"psd": {"file": psd, "holds": "psd"}, "sample_rate": 16384}), "it ends at 4000 Hz"),
    ];
    for (with, expected) in cases {
        let message = error::<Inject>(merged(json!({"snr": 10}), with), Some(&input));
        assert!(message.contains(expected), "{message}");
    }
    let images = run::<Simulate>(json!({"waveform": "pulsar", "count": 1}), None);
    assert!(error::<Inject>(json!({"snr": 10}), Some(&images)).contains("not images"));
}

/// Has GWpy read the output, and NumPy and PyCBC measure it under SciPy's PSDs of the `noise`.
fn assert_measured_snrs(with: Value, input: &TempDir, noise: &Path) {
    let out = run::<Inject>(with.clone(), Some(input));
    let mut python = Command::new("python3");
    let measured =
        python.args([&fixture("matched_filter.py"), out.path(), noise]).output().unwrap();
    assert!(measured.status.success(), "{}", String::from_utf8_lossy(&measured.stderr));
    let ratios: BTreeMap<String, [f64; 2]> = serde_json::from_slice(&measured.stdout).unwrap();
    println!("{with}: {ratios:.4?}");
    for measure in ["median", "pycbc", "recovered"] {
        assert!(ratios[measure].iter().all(|ratio| (ratio - 1.0).abs() < 0.02), "{measure}");
    }
}

#[test]
#[ignore = "needs python3 with GWpy and PyCBC"]
fn snrs_in_gaussian_noise_agree_with_a_matched_filter() {
    for (input, whitened) in [(glitches(200), true), (mergers(200), false)] {
        let with = json!({"snr": [8, 30], "whitened": whitened, "spacing": 5, "jitter": 0.3,
                          "sample_rate": 4096});
        let noise = noise_of(&with, &input);
        assert_measured_snrs(with, &input, &noise.path().join("strain.hdf5"));
    }
}

#[test]
#[ignore = "needs the real data in PIPE_REAL_DATA, and python3 with GWpy and PyCBC"]
fn real_data_snrs_agree_with_a_matched_filter() {
    for name in ["H-H1", "L-L1"] {
        let strain = real(&format!("strain/{name}_LOSC_4_V2-1126259446-32.hdf5"));
        for (input, whitened) in [(glitches(7), true), (mergers(7), false)] {
            let with = json!({"strain": strain, "snr": [30, 100], "whitened": whitened});
            assert_measured_snrs(with, &input, &strain);
        }
    }
}
