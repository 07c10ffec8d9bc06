//! The `architecture` setting, and the networks that it gives for signals of one shape.

use crate::{
    basis::{Fitted, Landmark, MOST_COMPONENTS, MOST_ROWS},
    critic::Critic,
    generator,
    lens::{Lens, Part},
    presets::{self, Preset, Sized},
    view::View,
};
use pipe_api::{Interrupted, SettingError};
use pipe_format_signals::Signals;
use pipe_nn::{Activation, Layer, Plan, PlanError};
use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, IntoDeserializer},
};
use std::collections::BTreeMap;

/// A preset's name, or lists of layers that replace parts of a preset.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Architecture {
    Preset(Preset),
    Layers(Layers),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Layers {
    /// Gives whatever is not listed here.
    preset: Preset,
    /// The length of the generator's input.
    #[serde(skip_serializing_if = "Option::is_none")]
    latent: Option<usize>,
    /// For `basis`: the landmark that signals are rolled to. By default, the one that makes them simplest.
    #[serde(skip_serializing_if = "Option::is_none")]
    align: Option<Landmark>,
    /// For `basis`: the most principal components. By default, as many as the training set supports.
    #[serde(skip_serializing_if = "Option::is_none")]
    components: Option<usize>,
    /// For `basis`, all but the last layer.
    #[serde(skip_serializing_if = "Option::is_none")]
    generator: Option<Vec<Layer>>,
    /// The critic of the `signal` view, and of the others if `auxiliary` is not given.
    #[serde(skip_serializing_if = "Option::is_none")]
    critic: Option<Vec<Layer>>,
    /// The critic of every other view.
    #[serde(skip_serializing_if = "Option::is_none")]
    auxiliary: Option<Vec<Layer>>,
}

/// The plans of one GAN.
#[derive(Clone, Debug)]
pub struct Networks {
    pub generator: Plan,
    pub critics: BTreeMap<View, Critic>,
    /// What each critic is shown of the generator's output.
    pub(crate) lenses: BTreeMap<View, Lens>,
}

impl Architecture {
    fn listed(&self) -> Layers {
        match self {
            Self::Preset(preset) => Layers { preset: *preset, ..Layers::default() },
            Self::Layers(layers) => layers.clone(),
        }
    }

    pub fn has_basis(&self) -> bool {
        self.listed().preset == Preset::Basis
    }

    /// Its `align` and `components`, where they are set.
    pub fn basis_settings(&self) -> (Option<Landmark>, Option<usize>) {
        (self.listed().align, self.listed().components)
    }

    /// What can be checked without the signals' shape.
    pub fn check(&self) -> Result<(), SettingError> {
        let listed = self.listed();
        for (name, is_set) in
            [("align", listed.align.is_some()), ("components", listed.components.is_some())]
        {
            let path = format!("architecture.{name}");
            SettingError::unless(!is_set || self.has_basis(), &path, "it needs `preset: basis`")?;
        }
        SettingError::unless(
            listed.components.is_none_or(|it| (1..=MOST_COMPONENTS).contains(&it)),
            "architecture.components",
            format!("must be from 1 to {MOST_COMPONENTS}"),
        )
    }

    /// The basis for these signals, if the networks work in one.
    pub fn fit(
        &self,
        signals: &Signals,
        proceed: impl Fn() -> Result<(), Interrupted>,
    ) -> Result<Option<Fitted>, Interrupted> {
        let (align, components) = self.basis_settings();
        self.has_basis().then(|| Fitted::new(signals, align, components, proceed)).transpose()
    }

    /// The networks for signals of `shape`. For an architecture with a basis they only serve to
    /// check the settings, as their sizes depend on the training set.
    pub fn networks(
        &self,
        views: impl Iterator<Item = View>,
        shape: &[usize],
        classes: Option<usize>,
        width: f64,
    ) -> Result<Networks, SettingError> {
        let listed = self.listed();
        SettingError::unless(
            !self.has_basis() || shape.len() < 2 || shape[0] <= MOST_ROWS,
            "architecture",
            format!(
                "`basis` takes images of at most {MOST_ROWS} rows, and these are {shape:?}; time must be the last axis"
            ),
        )?;
        let lens = |view: View| {
            let transform = view.transform(shape);
            let short = format!("signals of shape {shape:?} have no {}", view.name());
            let seen = transform.shape(shape).ok_or(SettingError::new("critics", short))?;
            let seen = if self.has_basis() { vec![1] } else { seen };
            Ok((view, Lens { parts: vec![Part::Transform(transform)], shape: seen }))
        };
        let lenses = views.map(lens).collect::<Result<_, SettingError>>()?;
        listed.build(if self.has_basis() { &[1] } else { shape }, None, classes, lenses, width)
    }

    /// The networks in a fitted basis, with a critic for each of the lenses.
    pub fn networks_in(
        &self,
        fitted: &Fitted,
        lenses: BTreeMap<View, Lens>,
        classes: Option<usize>,
        width: f64,
    ) -> Result<Networks, SettingError> {
        self.listed().build(&fitted.coordinates.shape, Some(fitted.latent), classes, lenses, width)
    }
}

impl Layers {
    /// `shape` is that of the generator's output, and `latent` stands in for the preset's.
    fn build(
        self,
        shape: &[usize],
        latent: Option<usize>,
        classes: Option<usize>,
        lenses: BTreeMap<View, Lens>,
        width: f64,
    ) -> Result<Networks, SettingError> {
        let unused = width != 1.0 && self.generator.is_some() && self.critic.is_some();
        SettingError::unless(!unused, "width", "it scales a preset, but every network is listed")?;
        let preset = Sized::new(self.preset, shape, width)?;
        let latent = self.latent.or(latent).unwrap_or(preset.latent());
        SettingError::unless(latent > 0, "architecture.latent", "must be at least 1")?;

        let plan = |mut layers: Vec<Layer>| {
            let last = || presets::dense(shape[0], Activation::Linear, 0.0);
            layers.extend((self.preset == Preset::Basis).then(last));
            generator::plan(&layers, latent, classes, shape)
        };
        let generator = match self.generator {
            Some(layers) => plan(layers).map_err(at("generator")),
            None => plan(preset.generator()).map_err(in_preset),
        }?;
        let critic = |(&view, Lens { shape: seen, .. }): (&View, &Lens)| {
            let main = view == View::Signal;
            let critic = match (&self.critic, &self.auxiliary) {
                (_, Some(layers)) if !main => {
                    Critic::new(layers, seen, classes).map_err(at("auxiliary"))
                }
                (Some(layers), _) => Critic::new(layers, seen, classes).map_err(at("critic")),
                _ if main => Critic::new(&preset.critic(), seen, classes).map_err(in_preset),
                _ => Critic::new(&preset.auxiliary(), seen, classes).map_err(in_preset),
            };
            Ok((view, critic?))
        };
        let critics = lenses.iter().map(critic).collect::<Result<_, SettingError>>()?;
        Ok(Networks { generator, critics, lenses })
    }
}

fn at(list: &str) -> impl Fn(PlanError) -> SettingError {
    move |error| SettingError::new(&format!("architecture.{list}.{}", error.layer), error.message)
}

fn in_preset(error: PlanError) -> SettingError {
    SettingError::new("architecture", format!("the preset does not fit these signals: {error}"))
}

impl Networks {
    /// Each network's plan, under `generator` or its view's name.
    pub fn named(&self) -> impl Iterator<Item = (&'static str, &Plan)> {
        let critics = self.critics.iter().map(|(view, critic)| (view.name(), &critic.plan));
        std::iter::once(("generator", &self.generator)).chain(critics)
    }
}

/// By hand, because an untagged enum would lose the place and the cause of an error.
impl<'de> Deserialize<'de> for Architecture {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Architecture;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a preset's name, or a mapping with `generator` or `critic`")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<Architecture, E> {
                Preset::deserialize(name.into_deserializer()).map(Architecture::Preset)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Architecture, A::Error> {
                let layers = Layers::deserialize(de::value::MapAccessDeserializer::new(map))?;
                let plain = layers == Layers { preset: layers.preset, ..Layers::default() };
                Ok(if plain {
                    Architecture::Preset(layers.preset)
                } else {
                    Architecture::Layers(layers)
                })
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}
