//! What the report is told: by each built-in of itself, and by the user in `with:`.

mod condition;
mod metric;
mod ordered;
mod reference;
mod settings;
mod stage;

pub use condition::{Label, setting};
pub use metric::{Alarm, Curve, Goal, Metric, look_up};
pub use settings::{Baseline, Report};
pub use stage::{Meaning, Meanings, Role};
