//! The report's own settings.

use super::{Curve, Label, Metric, Role, ordered::Ordered, reference::Reference};
use glob::Pattern;
use pipe_api::SettingError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Makes one HTML page of tables and figures from whatever its inputs hold.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Report {
    /// The page's heading.
    pub(crate) title: String,
    /// A paragraph of plain text under the heading.
    pub(crate) note: Option<String>,
    /// Says on the page, and on each table and figure, that the numbers are not results.
    pub(crate) smoke_test: bool,
    /// The order, names and better side of the metrics. The first with a goal leads the page.
    pub(crate) metrics: Ordered<Metric>,
    /// The axis whose labels are the models.
    pub(crate) compare: String,
    /// The axes whose labels are separate problems, each with its own best model.
    pub(crate) per: Vec<String>,
    /// The axes to average. Every other axis groups.
    pub(crate) over: Vec<String>,
    /// The axes to average along which models are compared pair by pair, such as folds.
    pub(crate) paired: Vec<String>,
    /// The label, or one for each axis, that the others are tested against: by default the first.
    pub(crate) baseline: Option<Baseline>,
    /// For each axis, its labels in order, with their printed names. A model's place gives its colour.
    pub(crate) labels: BTreeMap<String, Ordered<Option<Label>>>,
    /// Whether the swept values are trials to rank. By default, if they are many or form no grid.
    pub(crate) search: Option<bool>,
    /// The columns of the logs that are drawn: by default all.
    pub(crate) curves: Ordered<Curve>,
    /// Patterns of the jobs' own files to show: by default their images, Markdown and small CSV files.
    pub(crate) show: Option<Vec<String>>,
    /// What the commands' files hold, by pattern, where their names are not the usual ones.
    pub(crate) files: Ordered<Role>,
    /// Words for the exit statuses of commands, such as `{diverged: 3}`.
    pub(crate) failures: BTreeMap<String, i32>,
    /// Published values, under the title of their column.
    pub(crate) reference: Ordered<Reference>,
    /// Draws the signals that are shown.
    pub(crate) seed: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a label, or a mapping of axes to labels")]
pub enum Baseline {
    Label(Label),
    ByAxis(BTreeMap<String, Label>),
}

impl Default for Report {
    fn default() -> Self {
        Self {
            title: "Report".into(),
            note: None,
            smoke_test: false,
            metrics: Ordered::default(),
            compare: "model".into(),
            per: vec!["dataset".into()],
            over: vec!["seed".into()],
            paired: Vec::new(),
            baseline: None,
            labels: BTreeMap::new(),
            search: None,
            curves: Ordered::default(),
            show: None,
            files: Ordered::default(),
            failures: BTreeMap::new(),
            reference: Ordered::default(),
            seed: 0,
        }
    }
}

impl Report {
    pub(crate) fn check_settings(&self) -> Result<(), SettingError> {
        SettingError::unless(!self.title.trim().is_empty(), "title", "must not be empty")?;
        let shown = self.show.iter().flatten().map(|it| ("show", it.as_str()));
        for (setting, pattern) in shown.chain(self.files.names().map(|it| ("files", it))) {
            let refuse = |error| SettingError::new(setting, format!("`{pattern}`: {error}"));
            Pattern::new(pattern).map_err(refuse)?;
        }
        for (name, metric) in &self.metrics.0 {
            if metric.decimals.is_some_and(|decimals| decimals > 15) {
                let path = ["metrics", name, "decimals"].map(String::from).into();
                return Err(SettingError { path, message: "must be at most 15".into() });
            }
        }
        Ok(())
    }

    /// A list that is not empty keeps the default's axis, unless a setting gives that another role.
    fn with_usual(
        &self,
        given: &[String],
        usual: Vec<String>,
    ) -> impl Iterator<Item = String> + use<> {
        let named =
            [&self.over, &self.per, &self.paired].into_iter().flatten().chain([&self.compare]);
        let kept = usual
            .into_iter()
            .filter(|axis| !given.is_empty() && !named.clone().any(|it| it == axis));
        Vec::from_iter(kept.chain(given.iter().cloned())).into_iter()
    }

    pub(crate) fn over(&self) -> impl Iterator<Item = String> {
        self.with_usual(&self.over, Self::default().over)
    }

    pub(crate) fn per(&self) -> impl Iterator<Item = String> {
        self.with_usual(&self.per, Self::default().per)
    }

    /// Each axis that a setting names, after that setting. A pipeline need not have the defaults' axes.
    pub(crate) fn named_axes(&self) -> Vec<(&'static str, &String)> {
        let usual = Self::default();
        let over = self.over.iter().filter(|it| !usual.over.contains(it)).map(|it| ("over", it));
        let per = self.per.iter().filter(|it| !usual.per.contains(it)).map(|it| ("per", it));
        let compare = (self.compare != usual.compare).then_some(("compare", &self.compare));
        over.chain(per).chain(compare).chain(self.paired.iter().map(|it| ("paired", it))).collect()
    }
}
