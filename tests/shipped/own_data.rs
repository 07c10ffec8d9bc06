//! The shipped pipelines on a user's own signals and strain.

use super::*;

#[test]
fn a_small_set_of_ones_own_gets_a_report_that_says_what_is_too_few() {
    let project = project();
    let blip = |row: usize| {
        let sample =
            |at: usize| (-((at as f64 - 32.0) / (row % 12 + 2) as f64).powi(2)).exp().to_string();
        Vec::from_iter((0..64).map(sample)).join(";")
    };
    project.write("data/a.csv", &Vec::from_iter((0..14).map(blip)).join("\n"));
    let options = format!(
        "{TINY} --set 'blips={{path: data/*.csv, length: 63}}' --where dataset=real-blip,pulse"
    );
    let output = run(&project, "real-blips", &options).exits(0);
    let page = output.read("report", "index.html");
    for text in [
        "Blip (real)",
        "Pulse (simulated)",
        "dropped 2 of 14 rows as duplicates",
        "too few signals",
    ] {
        assert!(page.contains(text), "{text}");
    }
    assert!(
        output
            .read("report", "results.csv")
            .contains("score,real-blip,dvgan,0,score,,too few signals,real")
    );
    assert!(output.path("report", "figure-1-q-transform-real-blip.png").exists());

    // A pattern's key holds just what it matches.
    project.write("data/notes.md", "none");
    assert_eq!(run(&project, "real-blips", &options).exits(0).ran(), NOTHING);
    project.write("data/b.csv", &blip(0));
    let again = run(&project, "real-blips", &format!("{options} blips")).exits(0);
    assert_eq!(again.ran(), ["blips[dataset=real-blip]"]);
}

#[test]
#[ignore = "needs the real data in PIPE_REAL_DATA"]
fn real_data_glitches_of_each_class_and_strain_go_through_to_a_report() {
    let (project, data) = (project(), std::env::var("PIPE_REAL_DATA").unwrap());
    let only = format!("{TINY} --where dataset=real-blip");
    for (label, count) in
        [("Blip", 12), ("[Blip, Tomte, Whistle, light modulation, Scattered_Light]", 60)]
    {
        let blips = format!(
            "{{path: {data}/glitches/whitened.npy, labels: {data}/glitches/index.csv, label: {label}}}"
        );
        let output = run(
            &project,
            "real-blips",
            &format!("{only} --profile noisy --profile short --set 'blips={blips}'"),
        )
        .exits(0);
        assert!(
            output
                .read("report", "index.html")
                .contains(&format!("{count} of 60 rows have the label"))
        );
        let generated = output.path("generate[dataset=real-blip,model=dvgan,seed=0]", "");
        assert_eq!(Signals::read(&generated).unwrap().size(), 938);
    }

    project.write(
        "data/triggers/event.csv",
        "ifo,event_time,ml_label,ml_confidence\nH1,1126259462.42,Blip,1\nL1,1126259462.42,Blip,1\n",
    );
    let options = format!("{only} --set blips.strain={data}/strain --set held_out=0");
    let output = run(&project, "strain-blips", &options).exits(0);
    assert!(output.read("report", "index.html").contains("chose 2 of 2 triggers"));
}

const CLEANED: &str = "preprocess[dataset=real-blip]";

/// Runs a pipeline of real blips as far as `preprocess`, and holds nothing out.
#[track_caller]
fn clean(project: &Project, name: &str, options: &str) -> Output {
    run(project, name, &format!("--where dataset=real-blip --set held_out=0 {options} preprocess"))
}

#[test]
fn ones_own_signals_are_cropped_or_smoothed_only_on_request_and_the_page_says_what_that_took() {
    let project = project();
    // Tones of 5 samples a cycle that last throughout: either filter takes most of them.
    let tone = |row: usize| {
        let sample = |at: usize| (1.25 * at as f64 + row as f64).sin().to_string();
        Vec::from_iter((0..2048).map(sample)).join(",")
    };
    project.write("data/tones.csv", &Vec::from_iter((0..6).map(tone)).join("\n"));
    let data = "--set 'blips={path: data/tones.csv, signals_in: rows}'";
    let steps = |options: &str| {
        let output = clean(&project, "real-blips", &format!("{data} {options}")).exits(0);
        let table = output.read(CLEANED, "energy.csv");
        let names = table.lines().skip(1).filter_map(|line| line.split(',').next());
        (Vec::from_iter(names).join(" "), Signals::read(&output.path(CLEANED, "")).unwrap().size())
    };
    assert_eq!(steps(""), ("normalize".into(), 2048));
    assert_eq!(steps("--profile paper"), ("crop savgol savgol normalize".into(), 938));

    let options =
        format!("{TINY} {data} --profile short --where dataset=real-blip --where model=wgan");
    let output = run(&project, "real-blips", &options).exits(0);
    let page = output.read("report", "index.html");
    assert!(page.contains("median energy kept by each step: crop 45.8%"));
    assert!(output.read(CLEANED, "warnings.txt").contains("`crop` removed over half"));
}

#[test]
#[ignore = "needs the real data in PIPE_REAL_DATA"]
fn real_data_quiet_times_yield_no_signal_and_gw150914_does() {
    let (project, data) = (project(), std::env::var("PIPE_REAL_DATA").unwrap());
    let event: f64 = 1126259462.42;
    // Every half second that has room for a window, and whose window does not hold the event.
    let quiet = (4..=60).map(|half| 1126259446.0 + 0.5 * f64::from(half));
    let times = quiet.filter(|time| (time - event).abs() > 1.5).chain([event]);
    let rows = times.map(|time| format!("H1,{time},Blip,1\nL1,{time},Blip,1\n"));
    let table = format!("ifo,event_time,ml_label,ml_confidence\n{}", String::from_iter(rows));
    project.write("data/triggers/all.csv", &table);
    for profile in ["", "--profile short"] {
        let options = format!("{profile} --set blips.strain={data}/strain");
        let output = clean(&project, "strain-blips", &options).exits(0);
        let kept = output.read(CLEANED, "params.csv");
        let times = Vec::from_iter(kept.lines().skip(1).filter_map(|it| it.split(',').next()));
        assert_eq!(times, ["1126259462.42"; 2]);
        assert!(output.read(CLEANED, "meta.json").contains("dropped 102 of 104 signals as noise"));
    }
}

#[test]
#[ignore = "needs the real data in PIPE_REAL_DATA"]
fn real_data_glitches_come_through_the_default_pipeline_unharmed() {
    let (project, data) = (project(), std::env::var("PIPE_REAL_DATA").unwrap());
    // Gives each signal with its row in the file, and the table of energies.
    let cleaned = |file: &str, label: &str, profile: &str| {
        let blips = format!(
            "{{path: {data}/glitches/{file}.npy, labels: {data}/glitches/index.csv, label: {label}}}"
        );
        let output = clean(&project, "real-blips", &format!("{profile} --set 'blips={blips}'"));
        let output = output.exits(0);
        let signals = Signals::read(&output.path(CLEANED, "")).unwrap();
        let params = output.read(CLEANED, "params.csv");
        let rows = params.lines().skip(1).map(|it| it.split(',').next().unwrap().parse().unwrap());
        let rows: Vec<(usize, _)> = rows.zip(signals.rows().map(<[f32]>::to_vec)).collect();
        (rows, output.read(CLEANED, "energy.csv"))
    };
    let published = format!("{data}/glitches/reconstructed.npy");
    let published = pipe_format_signals::npy::read(Path::new(&published)).unwrap();
    let dot = |a: &[f32], b: &[f32]| -> f64 {
        a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
    };
    let overlaps = |signals: Vec<(usize, Vec<f32>)>| {
        let overlap = |(row, ours): &(usize, Vec<f32>)| {
            let theirs = published.row(*row);
            assert_eq!(ours.len(), theirs.len());
            dot(ours, theirs) / (dot(ours, ours) * dot(theirs, theirs)).sqrt()
        };
        let mut overlaps = Vec::from_iter(signals.iter().map(overlap));
        overlaps.sort_by(f64::total_cmp);
        assert_eq!(overlaps.len(), 12);
        (overlaps[0], overlaps[5].midpoint(overlaps[6]))
    };
    for label in ["Blip", "Whistle", "Scattered_Light"] {
        assert!(overlaps(cleaned("reconstructed", label, "").0).0 > 0.999_999, "{label}");
        println!(
            "{label}, --profile paper:\n{}",
            cleaned("reconstructed", label, "--profile paper").1
        );
    }
    let (least, median) = overlaps(cleaned("whitened", "Blip", "--profile noisy").0);
    println!("denoised blips: overlaps from {least:.3}, median {median:.3}");
    assert!(median >= 0.95);
}

#[test]
#[cfg(target_os = "linux")]
fn a_set_larger_than_the_memory_is_simulated_and_preprocessed() {
    // 400 MB of signals. The limit counts the heap, and not the program's own code.
    let project = Project::new(
        "stages:
          simulate: {uses: simulate, with: {waveform: pulse, count: 100000}}
          preprocess: {uses: preprocess, inputs: {signals: simulate}, with: {holdout: 0.2, shuffle: true}}",
    );
    let output = project.sh("ulimit -d 300000; pipe run p.yaml --json --cores 1").exits(0);
    let held = pipe_format_signals::npy::Array::open(&output.path("preprocess", "holdout.npy"));
    assert_eq!(held.unwrap().count, 20_000);
}
