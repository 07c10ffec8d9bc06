//! How a path is written in a record: from the project's root, and with no secret in it.

use super::{python, secrets::Secrets, variables::Variables};
use serde::{Deserialize, Serialize};
use std::{
    ffi::{OsStr, OsString},
    fmt,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

/// A path as text. `./` stands for the project's root and `${NAME}` for a variable's value. `%24`
/// and the like stand for bytes that would be taken for those, or that are not UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place(String);

impl Place {
    pub fn spelt(text: &str) -> Self {
        Self(text.into())
    }

    pub fn has_secret(&self) -> bool {
        self.0.contains("${")
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_in_project(&self) -> bool {
        self.0.starts_with('.')
    }

    /// `None` if it names a variable that is not set.
    pub fn path(&self, root: &Path) -> Option<PathBuf> {
        self.path_with(root, &|label| Secrets::default().value(label))
    }

    fn path_with(&self, root: &Path, value: &dyn Fn(&str) -> Option<Vec<u8>>) -> Option<PathBuf> {
        let (mut bytes, mut rest) = match self.0.strip_prefix('.') {
            Some(rest) => (root.as_os_str().as_bytes().to_vec(), rest),
            None => (Vec::new(), self.as_str()),
        };
        while let Some(start) = rest.find(['%', '$']) {
            bytes.extend(&rest.as_bytes()[..start]);
            rest = match rest[start..].strip_prefix("${") {
                Some(variable) => {
                    let (name, rest) = variable.split_once('}')?;
                    bytes.extend(value(name)?);
                    rest
                }
                None => {
                    bytes.push(u8::from_str_radix(rest.get(start + 1..start + 3)?, 16).ok()?);
                    &rest[start + 3..]
                }
            };
        }
        bytes.extend(rest.as_bytes());
        Some(OsString::from_vec(bytes).into())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.strip_prefix("./").unwrap_or(&self.0))
    }
}

#[derive(Clone)]
pub struct Spelling {
    pub root: PathBuf,
    secrets: Secrets,
    /// Folders that the job was given by other means. A value that is part of their names, as a
    /// project's or a user's name may be, is there by chance.
    given: Vec<PathBuf>,
}

impl Spelling {
    pub fn new(root: &Path, secrets: &[String], variables: &Variables) -> Self {
        let mut spelling =
            Self { root: root.into(), secrets: Secrets::of(secrets), given: Vec::new() };
        if !spelling.secrets.is_empty() {
            let programs = variables.folders("PATH").iter().filter_map(|it| it.parent());
            spelling.given = programs.chain(variables.home()).map(PathBuf::from).collect();
        }
        spelling
    }

    /// The same, but with another value for one label of a secret.
    pub fn with_value(&self, label: &str, value: Vec<u8>) -> Self {
        Self { secrets: self.secrets.with((label.into(), value)), ..self.clone() }
    }

    pub fn value(&self, label: &str) -> Option<Vec<u8>> {
        self.secrets.value(label)
    }

    pub fn secret_names(&self) -> Vec<String> {
        self.secrets.names()
    }

    /// `None` if it names a variable that is not set.
    pub fn path(&self, place: &Place) -> Option<PathBuf> {
        place.path_with(&self.root, &|label| self.value(label))
    }

    /// The root itself, as it is found from anywhere.
    pub fn absolute_root(&self) -> Place {
        self.spell(&self.root, false)
    }

    pub fn place(&self, path: &Path) -> Place {
        self.spell(path, true)
    }

    fn spell(&self, path: &Path, from_root: bool) -> Place {
        let bytes = path.as_os_str().as_bytes();
        let length = |folder: &Path| is_within(path, folder).then_some(folder.as_os_str().len());
        let root = length(&self.root).filter(|length| from_root && *length > 1);
        let leading = self.secrets.at_start_of(bytes);
        let (mut text, start) = match (leading, root) {
            (Some((name, value)), _) if Some(value.len()) >= root => {
                (format!("${{{name}}}"), value.len())
            }
            (_, Some(length)) => (".".into(), length),
            _ if bytes.starts_with(b".") => ("%2E".into(), 1),
            _ => (String::new(), 0),
        };
        // The names of installed files come from their packages.
        let chance = match self.secrets.is_empty() || python::is_installed(path) {
            true => bytes.len(),
            false => self.given.iter().filter_map(|it| length(it)).fold(start, usize::max),
        };
        escape(&bytes[start..chance], &mut text);
        self.secrets.conceal(&bytes[chance..], &mut text, escape);
        Place(text)
    }

    /// One name of a file or a module.
    pub fn name(&self, name: &OsStr) -> String {
        let mut text = String::new();
        self.secrets.conceal(name.as_bytes(), &mut text, escape);
        text
    }

    /// The name that [`Self::name`] has spelt.
    pub fn read_name(&self, name: &str) -> Option<PathBuf> {
        let (dot, rest) = name.strip_prefix('.').map_or(("", name), |rest| ("%2E", rest));
        self.path(&Place(format!("{dot}{rest}")))
    }
}

/// As [`Path::starts_with`] for normal paths, and much quicker.
pub fn is_within(path: &Path, folder: impl AsRef<Path>) -> bool {
    let folder = folder.as_ref().as_os_str().as_bytes();
    let rest = path.as_os_str().as_bytes().strip_prefix(folder);
    rest.is_some_and(|rest| matches!(rest.first(), None | Some(b'/')) || folder.ends_with(b"/"))
}

fn escape(bytes: &[u8], text: &mut String) {
    for chunk in bytes.utf8_chunks() {
        match chunk.valid() {
            valid if valid.contains(['%', '$']) => {
                text.push_str(&valid.replace('%', "%25").replace('$', "%24"));
            }
            valid => text.push_str(valid),
        }
        text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, seq::IndexedRandom};
    use rand_chacha::ChaCha8Rng;

    const SECRETS: [(&str, &str); 3] =
        [("TOKEN", "s3cr$t"), ("DATA", "/the/root/data"), ("N", "1")];

    fn spelling() -> Spelling {
        let values = SECRETS.into_iter().map(|(name, value)| (name.into(), value.into()));
        Spelling { root: "/the/root".into(), secrets: Secrets::new(values), given: Vec::new() }
    }

    fn value(name: &str) -> Option<Vec<u8>> {
        SECRETS.iter().find(|it| it.0 == name).map(|it| it.1.into())
    }

    #[test]
    fn any_path_is_read_back_as_it_was_and_shows_no_secret() {
        #[rustfmt::skip]
        const PARTS: [&[u8]; 14] = [
            b"/", b".", b"/the/root", b"/data", b"s3cr$t", b"s3", b"%", b"%41", b"${TOKEN}", b"}",
            b"\xFF", b"\xC3", b"\xA9", b"1",
        ];
        let mut random = ChaCha8Rng::seed_from_u64(0);
        for _ in 0..20_000 {
            let parts = (0..random.random_range(0..7)).map(|_| *PARTS.choose(&mut random).unwrap());
            let path = PathBuf::from(OsString::from_vec(Vec::from_iter(parts).concat()));
            let place = spelling().place(&path);
            let read = place.path_with(Path::new("/the/root"), &value).unwrap();
            assert_eq!(read.as_os_str(), path.as_os_str(), "{place:?}");
            assert!(!place.0.contains("s3cr") && !place.0.starts_with("./data"), "{place:?}");
        }
    }

    #[test]
    fn a_path_in_the_project_follows_it() {
        let moved =
            |path: &str| spelling().place(Path::new(path)).path_with(Path::new("/new"), &value);
        assert_eq!(moved("/the/root/src/a1.py"), Some("/new/src/a1.py".into()));
        assert_eq!(moved("/the/rooted"), Some("/the/rooted".into()));
    }

    #[test]
    fn damaged_text_names_no_path() {
        for text in ["%", "%4", "%é", "%zz", "${", "${UNSET}", "$x"] {
            assert_eq!(Place(text.into()).path_with(Path::new("/"), &value), None, "{text}");
        }
    }
}
