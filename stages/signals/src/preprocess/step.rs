//! One entry of `steps`: what it needs of a signal, and what it makes of it.

use super::{bandpass::Bandpass, denoise::Denoise, resample::Resample, savgol::Savgol};
use crate::samples::{centre, normalize};
use anyhow::Result;
use pipe_api::{Outline, SettingError};
use schemars::{JsonSchema, Schema};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, IntoDeserializer},
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", remote = "Self")]
#[schemars(rename = "Step", transform = allow_bare_denoise)]
pub(super) enum Step {
    /// Divides each signal by its largest magnitude.
    Normalize,
    Savgol(Savgol),
    Denoise(Denoise),
    Bandpass(Bandpass),
    Resample(Resample),
    Crop(Crop),
}

/// Keeps the middle of each signal.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Crop {
    /// In samples.
    length: usize,
}

/// A step, ready for one group of signals after another. It gives each signal's outcome.
pub(super) type Operation = Box<dyn Fn(&mut [&mut Vec<f64>]) -> Vec<Outcome> + Sync>;
/// `denoise` gives the SNR that it recovered.
type Outcome = Result<Option<f64>>;

fn one_by_one(apply: impl Fn(&mut Vec<f64>) -> Outcome + Sync + 'static) -> Operation {
    Box::new(move |signals| signals.iter_mut().map(|samples| apply(samples)).collect())
}

fn filter(apply: impl Fn(&[f64]) -> Vec<f64> + Sync + 'static) -> Operation {
    one_by_one(move |samples| {
        *samples = apply(samples);
        Ok(None)
    })
}

impl Step {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Normalize => "normalize",
            Self::Savgol(_) => "savgol",
            Self::Denoise(_) => "denoise",
            Self::Bandpass(_) => "bandpass",
            Self::Resample(_) => "resample",
            Self::Crop(_) => "crop",
        }
    }

    /// Such a step changes a signal's unit, and removes none of it.
    pub fn only_rescales(&self) -> bool {
        matches!(self, Self::Normalize)
    }

    /// Such a step leaves noise that is no longer white.
    pub fn is_filter(&self) -> bool {
        matches!(self, Self::Savgol(_) | Self::Bandpass(_) | Self::Resample(_))
    }

    pub fn needs_rate(&self) -> bool {
        matches!(self, Self::Bandpass(_) | Self::Resample(_))
    }

    /// `at` is the path of this step. Gives the outline after it.
    pub fn check(&self, at: &str, before: Outline) -> Result<Outline, SettingError> {
        let length = match (self, before.shape.as_deref()) {
            (Self::Normalize, _) => return Ok(before),
            (_, None) => None,
            (_, Some(&[length])) => Some(length),
            (_, Some(shape)) => {
                let message =
                    format!("this is for series, and the input holds images of shape {shape:?}");
                return Err(SettingError::new(at, message));
            }
        };
        let (rate, mut after) = (before.sample_rate.map(f64::from), before);
        match self {
            Self::Normalize => {}
            Self::Savgol(savgol) => savgol.check(&format!("{at}.savgol"), length)?,
            Self::Bandpass(bandpass) => bandpass.check(&format!("{at}.bandpass"), length, rate)?,
            Self::Denoise(denoise) => {
                denoise.check(&format!("{at}.denoise"), length)?;
                (after.count, after.holdout) = (None, None);
            }
            Self::Resample(resample) => {
                let length = resample.check(&format!("{at}.resample.rate"), length, rate)?;
                after.shape = length.map(|length| vec![length]);
                after.sample_rate = Some(resample.rate.into());
            }
            &Self::Crop(Crop { length: kept }) => {
                let at = format!("{at}.crop.length");
                SettingError::unless(kept >= 2, &at, "expected 2 or more")?;
                if let Some(length) = length {
                    let message = format!("{kept} is more than a signal's {length} samples");
                    SettingError::unless(kept <= length, &at, message)?;
                }
                after.shape = Some(vec![kept]);
            }
        }
        Ok(after)
    }

    /// For signals that [`Self::check`] has accepted, with a rate if the step needs one.
    pub fn operation(&self, before: &Outline) -> Operation {
        let rate = || before.sample_rate.expect("the rate was checked").into_inner();
        match self {
            Self::Normalize => one_by_one(|samples| normalize(samples).map(|()| None)),
            &Self::Denoise(denoise) => one_by_one(move |samples| Ok(Some(denoise.apply(samples)))),
            Self::Savgol(savgol) => {
                let savgol = savgol.filter();
                filter(move |samples| savgol.apply(samples))
            }
            Self::Bandpass(bandpass) => {
                let bandpass = bandpass.filter(rate());
                Box::new(move |signals| {
                    bandpass.apply(signals);
                    signals.iter().map(|_| Ok(None)).collect()
                })
            }
            Self::Resample(resample) => {
                let length = before.shape.as_ref().expect("the shape is known")[0];
                let resampler = resample.filter(length, rate());
                filter(move |samples| resampler.apply(samples))
            }
            &Self::Crop(Crop { length }) => {
                filter(move |samples| samples[centre(samples.len(), length)].to_vec())
            }
        }
    }
}

impl Serialize for Step {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

/// An entry of `steps`. A list stands for its own entries, so that params can be joined.
#[derive(JsonSchema)]
#[schemars(untagged, rename = "Steps")]
pub(super) enum Entry {
    Step(Step),
    List(#[schemars(with = "Vec<Step>")] Vec<Entry>),
}

impl Entry {
    fn into_steps(self) -> Vec<Step> {
        match self {
            Self::Step(step) => vec![step],
            Self::List(entries) => entries.into_iter().flat_map(Self::into_steps).collect(),
        }
    }
}

/// Reads a list of entries as one flat list of steps.
pub(super) fn flatten<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Step>, D::Error> {
    Ok(Entry::List(Vec::deserialize(deserializer)?).into_steps())
}

/// As derived, but `denoise` may stand without its settings.
impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Entry;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a step's name, or a mapping from one name to its settings")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<Entry, E> {
                match name {
                    "denoise" => Ok(Step::Denoise(Denoise::default())),
                    "savgol" | "bandpass" | "resample" | "crop" => {
                        Err(E::custom(format!("it needs settings: write `{{{name}: {{…}}}}`")))
                    }
                    _ => Step::deserialize(name.into_deserializer()),
                }
                .map(Entry::Step)
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Entry, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(list)).map(Entry::List)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Entry, A::Error> {
                if map.size_hint().is_some_and(|names| names != 1) {
                    return Err(de::Error::custom("each step is an entry of its own in the list"));
                }
                Step::deserialize(de::value::MapAccessDeserializer::new(map)).map(Entry::Step)
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}

fn allow_bare_denoise(schema: &mut Schema) {
    let forms = schema.get_mut("oneOf").and_then(|forms| forms.as_array_mut());
    forms
        .expect("an enum has forms")
        .push(serde_json::json!({"type": "string", "const": "denoise"}));
}
