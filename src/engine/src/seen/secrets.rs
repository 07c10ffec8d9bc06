//! The values of the caller's variables, which must be kept out of all that is stored or shown.
//!
//! A value seldom reaches a path whole: `//` becomes `/`, and a program may use only the password
//! of a URL. So each value has several forms, and each form has a label.
//!
//! | Label | Stands for |
//! |---|---|
//! | `URL` | the whole value |
//! | `URL/4` | its fifth piece, between the marks that a URL has |
//! | `DATA/` | a value that is an absolute path, in its normal form |

use std::{
    collections::BTreeSet,
    env,
    ffi::OsStr,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

/// A shorter value, such as `1` or `true`, is in many texts by chance, and is no secret.
const SHORTEST: usize = 6;

/// A label, and the bytes that it stands for.
pub type Form = (String, Vec<u8>);

/// The longest form comes first, since one may hold another.
#[derive(Clone, Default)]
pub struct Secrets(Vec<Form>);

impl Secrets {
    /// The values that these variables have now.
    pub fn of(names: &[String]) -> Self {
        Self::new(names.iter().flat_map(|name| current_forms(name)))
    }

    pub fn new(forms: impl IntoIterator<Item = Form>) -> Self {
        let mut forms = Vec::from_iter(forms);
        forms.retain(|(label, value)| value.len() >= SHORTEST && !label.contains('}'));
        forms.sort_by(|a, b| (b.1.len(), &a.0).cmp(&(a.1.len(), &b.0)));
        Self(forms)
    }

    /// The same, but with another value for one label.
    pub fn with(&self, form: Form) -> Self {
        let others = Vec::from_iter(self.0.iter().filter(|it| it.0 != form.0).cloned());
        Self::new(others.into_iter().chain([form]))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The names of the variables, sorted.
    pub fn names(&self) -> Vec<String> {
        let names = BTreeSet::from_iter(self.0.iter().map(|(label, _)| variable(label)));
        names.into_iter().map(String::from).collect()
    }

    pub fn value(&self, label: &str) -> Option<Vec<u8>> {
        let known = self.0.iter().find(|it| it.0 == label).cloned();
        let current = || current_forms(variable(label)).into_iter().find(|it| it.0 == label);
        known.or_else(current).map(|(_, value)| value)
    }

    pub fn at_start_of(&self, bytes: &[u8]) -> Option<&Form> {
        self.0.iter().find(|(_, value)| bytes.starts_with(value))
    }

    /// Adds `bytes` to `text`, with `${LABEL}` for each secret. `plain` adds the rest.
    pub fn conceal(&self, mut bytes: &[u8], text: &mut String, plain: fn(&[u8], &mut String)) {
        let first = |bytes: &[u8]| {
            (0..bytes.len()).find_map(|start| Some((start, self.at_start_of(&bytes[start..])?)))
        };
        while let Some((start, (label, value))) = first(bytes) {
            plain(&bytes[..start], text);
            text.extend(["${", label, "}"]);
            bytes = &bytes[start + value.len()..];
        }
        plain(bytes, text);
    }
}

/// `text` with `${NAME}` in the place of the value of each of these variables.
pub fn redact(text: &str, names: &[String]) -> String {
    let value = |name: &String| Some((name.clone(), env::var_os(name)?.into_vec()));
    let (secrets, mut redacted) = (Secrets::new(names.iter().filter_map(value)), String::new());
    secrets.conceal(text.as_bytes(), &mut redacted, |bytes, text| {
        text.push_str(&String::from_utf8_lossy(bytes));
    });
    redacted
}

fn variable(label: &str) -> &str {
    label.split_once('/').map_or(label, |(name, _)| name)
}

fn current_forms(name: &str) -> Vec<Form> {
    let Some(value) = env::var_os(name).map(OsStringExt::into_vec) else { return Vec::new() };
    let mut forms = Vec::new();
    if value.starts_with(b"/") {
        let normal = PathBuf::from_iter(Path::new(OsStr::from_bytes(&value)).components());
        forms.push((format!("{name}/"), normal.into_os_string().into_vec()));
    } else {
        let pieces = value.split(|byte| b"/:@?&=".contains(byte)).enumerate();
        forms.extend(pieces.map(|(index, piece)| (format!("{name}/{index}"), piece.to_vec())));
    }
    forms.retain(|(_, form)| *form != value);
    forms.push((name.into(), value));
    forms
}
