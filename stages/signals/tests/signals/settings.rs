use crate::error;
use pipe_api::{Builtin, Outlines};
use pipe_signals::Simulate;
use serde_json::{Value, json};
use std::path::Path;

fn filled(with: &Value) -> Value {
    let outlines = Outlines { root: Path::new("."), inputs: [].into() };
    (Builtin::of::<Simulate>().check)(with, &outlines).unwrap().settings
}

#[test]
fn writing_a_default_out_changes_nothing() {
    let pulse = json!({"waveform": "pulse", "count": 6000, "seed": 0, "length": 1024,
                       "sample_rate": 1024.0, "t0": [0.4, 0.6], "tau": [0.01, 0.05]});
    assert_eq!(filled(&json!({"waveform": "pulse"})), pulse);
    assert_eq!(
        filled(&json!({"waveform": "bbh"})).to_string(),
        filled(&json!({"t0": [0.8, 0.8], "m2": [30, 70], "mass_index": 1.6, "waveform": "bbh"}))
            .to_string()
    );
    for waveform in
        ["pulse", "ringdown", "bbh", "blip", "tomte", "glitch", "sine-gaussian", "noise-burst"]
    {
        let once = filled(&json!({"waveform": waveform, "length": 300}));
        assert_eq!(filled(&once).to_string(), once.to_string());
    }
}

#[test]
fn a_bad_setting_is_named() {
    let cases = [
        ("pulse", json!({"m1": 30}), "m1: the waveform `pulse` has no `m1`; it has: t0, tau"),
        ("chirp", json!({}), "waveform: unknown name `chirp`"),
        (
            "pulse",
            json!({"tau": [0.05, 0.01]}),
            "tau: the range runs backwards; write [0.01, 0.05]",
        ),
        ("pulse", json!({"tau": [1, 2, 3]}), "tau: expected a number, [low, high]"),
        ("pulse", json!({"tau": {"mean": 1, "std": 1}}), "tau: expected a number, [low, high]"),
        ("pulse", json!({"tau": [0, 1]}), "tau: it must be above 0, not 0"),
        ("pulse", json!({"t0": 400}), "t0: it reaches 400, outside 0 to 1 s"),
        ("pulse", json!({"count": 0}), "count: expected 1 to 2097152 signals of 1024 samples"),
        ("pulse", json!({"count": 1_000_000_000_000u64}), "count: expected 1 to 2097152"),
        ("pulse", json!({"length": 1}), "length: expected 2 to 4194304 samples"),
        ("pulse", json!({"sample_rate": 0}), "sample_rate: 0 is no sample rate"),
        (
            "pulse",
            json!({"t0": 0.3, "tau": 1e-9}),
            "signal 0 (t0 0.3, tau 0.000000001): it is zero",
        ),
        ("ringdown", json!({"sample_rate": 256}), "f0: it reaches 250, outside 0 to 128 Hz"),
        ("ringdown", json!({"q": 9, "tau": 0.1}), "tau: `q` sets it too"),
        ("bbh", json!({"m2": 6e31}), "m2: it reaches 6"),
        (
            "bbh",
            json!({"m1": 1, "m2": 1, "sample_rate": 16384}),
            "m1: the waveform needs a segment",
        ),
        ("bbh", json!({"sample_rate": 32}), "sample_rate: this waveform starts at 20 Hz"),
        ("noise-burst", json!({"f_low": 300}), "f_high: it must be 1 Hz or more above `f_low`"),
        ("blip", json!({"classes": ["Blip"]}), "classes: `blip` has none"),
        ("glitch", json!({"classes": ["Whistle"]}), "classes: unknown name `Whistle`"),
        ("glitch", json!({"classes": []}), "classes: expected at least one class"),
        ("glitch", json!({"classes": {"Tomte": 0}}), "classes: the share of Tomte must be above 0"),
        ("glitch", json!({"f0": 50}), "f0: the waveform `glitch` has no `f0`; it has: flip, t0"),
        ("blip", json!({"flip": 2}), "flip: it reaches 2, outside 0 to 1"),
    ];
    for (waveform, mut with, expected) in cases {
        with["waveform"] = waveform.into();
        let message = error::<Simulate>(with, None);
        assert!(message.starts_with(expected), "{message}");
    }
}
