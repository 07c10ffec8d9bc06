//! How a path is written in a record: from the project's root, and with no secret in it.

use super::{python, variables::Variables};
use serde::{Deserialize, Serialize};
use std::{
    ffi::{OsStr, OsString},
    fmt,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

/// A shorter value, such as `1` or `true`, is in many paths by chance, and is no secret.
const SHORTEST_SECRET: usize = 6;

/// A path as text. `./` stands for the project's root and `${NAME}` for a variable's value. `%24`
/// and the like stand for bytes that would be taken for those, or that are not UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place(String);

impl Place {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_in_project(&self) -> bool {
        self.0.starts_with('.')
    }

    /// `None` if it names a variable that is not set.
    pub fn path(&self, root: &Path) -> Option<PathBuf> {
        self.path_with(root, &|name| std::env::var_os(name))
    }

    fn path_with(&self, root: &Path, value: &dyn Fn(&str) -> Option<OsString>) -> Option<PathBuf> {
        let (mut bytes, mut rest) = match self.0.strip_prefix('.') {
            Some(rest) => (root.as_os_str().as_bytes().to_vec(), rest),
            None => (Vec::new(), self.as_str()),
        };
        while let Some(start) = rest.find(['%', '$']) {
            bytes.extend(&rest.as_bytes()[..start]);
            rest = match rest[start..].strip_prefix("${") {
                Some(variable) => {
                    let (name, rest) = variable.split_once('}')?;
                    bytes.extend(value(name)?.as_bytes());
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
    /// Each variable's name and value, the longest value first.
    secrets: Vec<(String, Vec<u8>)>,
    /// Folders that the job was given by other means. A value that is part of their names, as a
    /// project's or a user's name may be, is there by chance.
    given: Vec<PathBuf>,
}

impl Spelling {
    pub fn new(root: &Path, secrets: &[String], variables: &Variables) -> Self {
        let values =
            secrets.iter().filter_map(|name| Some((name.clone(), std::env::var_os(name)?)));
        let mut spelling = Self::with_values(root, values);
        if !spelling.secrets.is_empty() {
            let programs = variables.folders("PATH").iter().filter_map(|it| it.parent());
            spelling.given = programs.chain(variables.home()).map(PathBuf::from).collect();
        }
        spelling
    }

    fn with_values(root: &Path, values: impl Iterator<Item = (String, OsString)>) -> Self {
        let mut secrets: Vec<_> = values.map(|(name, value)| (name, value.into_vec())).collect();
        secrets.retain(|(name, value)| value.len() >= SHORTEST_SECRET && !name.contains('}'));
        secrets.sort_by(|a, b| (b.1.len(), &a.0).cmp(&(a.1.len(), &b.0)));
        Self { root: root.into(), secrets, given: Vec::new() }
    }

    pub fn secret_names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.secrets.iter().map(|(name, _)| name.clone()).collect();
        names.sort_unstable();
        names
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
        let leading = self.secrets.iter().find(|(_, value)| bytes.starts_with(value));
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
        self.conceal(&bytes[chance..], &mut text);
        Place(text)
    }

    /// One name of a file or a module.
    pub fn name(&self, name: &OsStr) -> String {
        let mut text = String::new();
        self.conceal(name.as_bytes(), &mut text);
        text
    }

    fn conceal(&self, mut bytes: &[u8], text: &mut String) {
        let first = |bytes: &[u8]| {
            let at = |start: usize| {
                let found = self.secrets.iter().find(|(_, it)| bytes[start..].starts_with(it));
                found.map(|secret| (start, secret))
            };
            (0..bytes.len()).find_map(at)
        };
        while let Some((start, (name, value))) = first(bytes) {
            escape(&bytes[..start], text);
            text.extend(["${", name, "}"]);
            bytes = &bytes[start + value.len()..];
        }
        escape(bytes, text);
    }
}

/// The name that [`Spelling::name`] has spelt.
pub fn read_name(name: &str) -> Option<PathBuf> {
    let (dot, rest) = name.strip_prefix('.').map_or(("", name), |rest| ("%2E", rest));
    Place(format!("{dot}{rest}")).path(Path::new(""))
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
        Spelling::with_values(Path::new("/the/root"), values)
    }

    fn value(name: &str) -> Option<OsString> {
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
