//! What is wrong with a pipeline, and where.

use pipe_api::nearest;

pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// Where a key or value was written. Its line is worked out only if it is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The file or argument.
    pub source: u32,
    /// How many keys and values are read before it.
    pub ordinal: u32,
}

/// Both count from 1.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

#[derive(Debug)]
pub enum Place {
    Nowhere,
    Span(Span),
    Position { source: u32, position: Position },
}

#[derive(Debug)]
pub struct Fault {
    pub place: Place,
    pub message: String,
    /// A line each, below the source.
    pub notes: Vec<String>,
}

impl Span {
    pub fn fault(self, message: impl Into<String>) -> Fault {
        Fault::new(Place::Span(self), message)
    }

    /// Refuses `name`, which is none of the `valid` names of a `noun`.
    pub fn unknown<'a>(
        self,
        noun: &str,
        name: &str,
        valid: impl IntoIterator<Item = &'a str>,
    ) -> Fault {
        self.fault(format!("unknown {noun} `{name}`{}", suggestion(name, valid)))
    }
}

impl Fault {
    pub fn new(place: Place, message: impl Into<String>) -> Self {
        Self { place, message: message.into(), notes: Vec::new() }
    }

    pub fn hint(mut self, hint: impl AsRef<str>) -> Self {
        self.notes.push(format!("hint: {}", hint.as_ref()));
        self
    }

    pub fn in_job(mut self, job: &str) -> Self {
        self.notes.insert(0, format!("job: {job}"));
        self
    }
}

/// The end of a message: the valid name nearest to `name`, or else the first few.
pub fn suggestion<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 16;
    let valid: indexmap::IndexSet<&str> = valid.into_iter().collect();
    if let Some(near) = nearest(name, valid.iter().copied()) {
        return format!("; did you mean `{near}`?");
    }
    let shown = valid.iter().copied().take(SHOWN).collect::<Vec<_>>().join(", ");
    match valid.len() {
        0 => "; there are none".into(),
        1..=SHOWN => format!("; expected one of: {shown}"),
        all => format!("; expected one of: {shown} and {} more", all - SHOWN),
    }
}
