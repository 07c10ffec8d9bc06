//! What can go wrong, in words that hold no credential.

use std::io;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The storage did not answer after several tries, or refused.
    #[error("{0}")]
    Unavailable(String),
    #[error("it is missing")]
    Missing,
    #[error("it has another size than it should")]
    WrongSize,
    #[error("it does not match its hash")]
    WrongHash,
    /// What an object holds makes no sense to its reader.
    #[error("{0}")]
    Unsound(String),
    /// Of a file on this machine.
    #[error("{0}")]
    Local(String),
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// Whether the object is not as it was written.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Missing | Self::WrongSize | Self::WrongHash | Self::Unsound(_))
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Local(error.to_string())
    }
}

/// An error that is not yet fit to be shown.
pub(crate) enum Cause {
    Plain(Error),
    Store(object_store::Error),
}

impl From<Error> for Cause {
    fn from(error: Error) -> Self {
        Self::Plain(error)
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        Self::Plain(error.into())
    }
}

impl From<object_store::Error> for Cause {
    fn from(error: object_store::Error) -> Self {
        Self::Store(error)
    }
}

impl Cause {
    pub(crate) fn explain(self, secrets: &[String]) -> Error {
        let error = match self {
            Self::Plain(error) => return error,
            Self::Store(error) => error,
        };
        // The outer errors repeat the request's URL, which may be signed.
        let mut root: &dyn std::error::Error = &error;
        while let Some(source) = root.source() {
            root = source;
        }
        let text = summarize(&root.to_string(), secrets);
        let lacks_bucket = ["NoSuchBucket", "ContainerNotFound"].iter().any(|it| text.contains(it));
        match error {
            object_store::Error::NotFound { .. } if !lacks_bucket => Error::Missing,
            _ => Error::Unavailable(text),
        }
    }
}

/// One short line. Of a server's XML it keeps only the code, as the rest may quote the request
/// with its key and its token.
pub(crate) fn summarize(message: &str, secrets: &[String]) -> String {
    const MOST_LETTERS: usize = 300;
    let (plain, xml) = message.split_once('<').unwrap_or((message, ""));
    let code = xml.split_once("Code>").and_then(|(_, rest)| rest.split('<').next());
    let mut text = plain.replace("Server returned non-2xx status code:", "the server answered");
    text += code.unwrap_or_default();
    for secret in secrets {
        text = text.replace(secret, "…");
    }
    let words = text.split_whitespace().map(|word| if word.contains("://") { "…" } else { word });
    let line = Vec::from_iter(words).join(" ");
    line.trim_end_matches(':').chars().filter(|it| !it.is_control()).take(MOST_LETTERS).collect()
}

#[cfg(test)]
mod tests {
    use super::summarize;

    #[test]
    fn a_summary_keeps_the_cause_and_no_credential() {
        let refusal = "Server returned non-2xx status code: 403 Forbidden: <?xml?>\n<Error>\
                       <Code>SignatureDoesNotMatch</Code><Request>token=hunter2</Request></Error>";
        assert_eq!(
            summarize(refusal, &[]),
            "the server answered 403 Forbidden: SignatureDoesNotMatch"
        );
        let quoting = "bad key hunter2 for https://host/x?sig=other";
        assert_eq!(summarize(quoting, &["hunter2".into()]), "bad key … for …");
    }
}
