//! All that is known of a result on the remote, in one object.
//!
//! Its first line is the hash of the rest. Its second is JSON. After that comes the content of its
//! smallest files, so that a small result costs one request.

use crate::{
    Digest,
    store::{Artifact, Details, Entry, Item},
};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
    sync::Arc,
};

/// The most bytes of files that a manifest encloses.
pub const ENCLOSED: u64 = 16 << 10;
/// No time or duration in seconds is greater. It is some 3,000 years.
const LATEST: f64 = 1e11;

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub key: Digest,
    pub(super) seconds: f64,
    pub(super) accepted: bool,
    /// The records of what its command was seen to use.
    pub(super) seen: Box<[Digest]>,
    /// In the order of an [`Artifact`].
    pub(super) items: Vec<Listed>,
    pub(super) log: Option<Blob>,
    pub(super) details: Details,
    /// By its hash.
    #[serde(skip)]
    pub(super) enclosed: BTreeMap<Digest, Vec<u8>>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    pub path: Box<str>,
    /// A file's content, and whether it is executable. A folder has none.
    pub file: Option<(Blob, bool)>,
}

/// The content of a file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blob {
    pub hash: Digest,
    pub size: u64,
}

impl Manifest {
    pub(super) fn encode(&self) -> Vec<u8> {
        let sizes = Vec::from_iter(self.enclosed.values().map(Vec::len));
        let mut body = serde_json::to_vec(&(self, sizes)).expect("it has no map with odd keys");
        body.push(b'\n');
        body.extend(self.enclosed.values().flatten());
        [format!("{}\n", Digest::of(&body)).into_bytes(), body].concat()
    }

    /// Refuses anything but a sound manifest of this key.
    pub(super) fn decode(bytes: &[u8], key: Digest) -> Result<Self> {
        let (hash, body) = split_line(bytes)?;
        ensure!(hash == Digest::of(body).hex().as_bytes(), "it does not match its hash");
        let (json, mut rest) = split_line(body)?;
        let read = serde_json::from_slice::<(Self, Vec<usize>)>(json);
        let (mut manifest, sizes) = read.ok().context("this version of pipe cannot read it")?;
        ensure!(manifest.key == key, "it is of another key");
        let times = [manifest.seconds, manifest.details.made.time];
        ensure!(times.iter().all(|it| (0.0..LATEST).contains(it)), "its times are impossible");
        manifest.check_paths()?;
        for size in sizes {
            let content;
            (content, rest) = rest.split_at_checked(size).context("it is cut short")?;
            manifest.enclosed.insert(Digest::of(content), content.into());
        }
        Ok(manifest)
    }

    /// Each path must be listed once, and be a plain name in a folder that is listed before it. So
    /// none leads out of the result's own folder, and a listing has no way to speak of a link.
    fn check_paths(&self) -> Result<()> {
        let own = Listed { path: "".into(), file: None };
        ensure!(self.items.first() == Some(&own), "it does not begin with its own folder");
        let mut folders = HashSet::from([""]);
        for pair in self.items.windows(2) {
            let (before, path) = (&*pair[0].path, &*pair[1].path);
            let is_name = |part: &str| !["", ".", ".."].contains(&part) && !part.contains('\0');
            ensure!(
                path.split('/').all(is_name)
                    && folders.contains(path.rsplit_once('/').map_or("", |it| it.0))
                    && Path::new(before) < Path::new(path),
                "it lists the path {path:?}, which cannot be in a result"
            );
            if pair[1].file.is_none() {
                folders.insert(path);
            }
        }
        Ok(())
    }

    /// The entry that stands for the result while its files are not here.
    pub(crate) fn entry(self: &Arc<Self>) -> Entry {
        let artifact = self.artifact();
        Entry {
            key: self.key,
            result: format!("{}-{}", self.key.short(), artifact.digest().short()).into(),
            artifact,
            seconds: self.seconds,
            accepted: self.accepted,
            unsynced: None,
            seen: self.seen.clone(),
            manifest: Some(self.clone()),
        }
    }

    fn artifact(&self) -> Artifact {
        let item = |it: &Listed| {
            Item::unread(&it.path, it.file.map(|(blob, executable)| (blob.hash, executable)))
        };
        Artifact(self.items.iter().map(item).collect())
    }

    pub(crate) fn details(&self) -> &Details {
        &self.details
    }

    /// The content of its files and of its log.
    pub(super) fn blobs(&self) -> impl Iterator<Item = Blob> {
        self.items.iter().filter_map(|it| Some(it.file?.0)).chain(self.log)
    }

    /// The bytes that fetching it would still download.
    pub(crate) fn bytes_to_fetch(&self) -> u64 {
        let apart = self.blobs().filter(|it| !self.enclosed.contains_key(&it.hash));
        apart.fold(0, |sum, it| sum.saturating_add(it.size))
    }

    /// What it is, for a message.
    pub(super) fn describe(&self, part: &str) -> String {
        format!("{part} of a result of `{}`", self.details.stage.escape_debug())
    }
}

fn split_line(bytes: &[u8]) -> Result<(&[u8], &[u8])> {
    let end = bytes.iter().position(|it| *it == b'\n').context("it is cut short")?;
    Ok((&bytes[..end], &bytes[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Made;

    /// A path that ends in a slash is listed as a folder.
    fn listing(paths: &[&str]) -> Manifest {
        let blob = Blob { hash: Digest::of("text"), size: 4 };
        let item = |path: &&str| match path.strip_suffix('/') {
            Some(folder) => Listed { path: folder.into(), file: None },
            None => Listed { path: (*path).into(), file: Some((blob, false)) },
        };
        let made = Made::here("local", "cpu".into());
        Manifest {
            key: Digest::of("key"),
            seconds: 1.0,
            accepted: false,
            seen: [].into(),
            items: ["/"].iter().chain(paths).map(item).collect(),
            log: None,
            details: Details { stage: "a".into(), made, fields: Vec::new() },
            enclosed: [(blob.hash, b"text".into())].into(),
        }
    }

    fn read_back(manifest: &Manifest) -> Result<Manifest> {
        Manifest::decode(&manifest.encode(), manifest.key)
    }

    #[test]
    fn only_paths_inside_the_result_are_taken() {
        let sound = listing(&["a/", "a/b\n c/", "a/b\n c/..d", "a.txt"]);
        let read = read_back(&sound).unwrap();
        assert_eq!((read.items, read.enclosed), (sound.items, sound.enclosed));
        for paths in [
            &["../x"][..],
            &["../", "../x"],
            &["/x"],
            &["a/", "a/../", "a/../../", "a/../../x"],
            &["./", "./x"],
            &["a/", "a//x"],
            &["a", "a/x"],
            &["a/x"],
            &["a", "a"],
            &["b", "a"],
            &[""],
            &["a\0b"],
        ] {
            let error = read_back(&listing(paths)).unwrap_err().to_string();
            assert!(error.contains("cannot be in a result"), "{paths:?}");
        }
    }

    #[test]
    fn any_changed_or_lost_byte_is_noticed_and_so_is_another_key() {
        let manifest = listing(&["a"]);
        let bytes = manifest.encode();
        for at in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[at] ^= 1;
            assert!(Manifest::decode(&changed, manifest.key).is_err());
            assert!(Manifest::decode(&bytes[..at], manifest.key).is_err());
        }
        assert!(Manifest::decode(&bytes, Digest::of("other")).is_err());
        assert!(read_back(&Manifest { seconds: -1.0, ..manifest }).is_err());
    }
}
