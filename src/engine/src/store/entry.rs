//! What a key points to.
//!
//! An entry's file has two lines of JSON. Every run reads the first, the [`Entry`]; only
//! explanations need the second, the [`Details`].
//!
//! A command's key can have several results, each for other things that it was seen to use. The
//! newest entry is in `keys/`, and the others are in `older/KEY/`.

use super::{Artifact, Store};
use crate::{Digest, digest::Hasher, disk, key::Field, machine, remote::Manifest};
use serde::{Deserialize, Serialize};
use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

pub(super) const OLDER: &str = "older";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub key: Digest,
    /// The name of the artifact's folder.
    pub(crate) result: Box<str>,
    pub artifact: Artifact,
    /// How long the job took.
    pub seconds: f64,
    /// Whether `--accept` kept it from other code.
    pub accepted: bool,
    /// The boot in which it was written, unless it is known to be on the disk. After another
    /// boot it may have lost data to a crash, whatever its signatures say.
    pub(crate) unsynced: Option<u64>,
    /// The records of what its command was seen to use. A built-in's result has none, and nor has
    /// one from before commands were watched.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub(crate) seen: Box<[Digest]>,
    /// Only while the result is on the remote, and so has no folder.
    #[serde(skip)]
    pub(crate) manifest: Option<Arc<Manifest>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Details {
    /// The stage's name at the time.
    pub stage: String,
    pub made: Made,
    pub(crate) fields: Vec<Field>,
}

/// The facts of a result that are outside its key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Made {
    /// Seconds since 1970.
    pub time: f64,
    pub host: String,
    pub executor: String,
    pub device: String,
    /// The version of `pipe` and of its compiler.
    pub build: String,
    /// Whether it came into this cache from a remote.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) fetched: bool,
}

impl Made {
    pub(crate) fn here(executor: &str, device: String) -> Self {
        let build = concat!("pipe ", env!("CARGO_PKG_VERSION"), ", ", env!("PIPE_COMPILER")).into();
        Self {
            time: crate::disk::now(),
            host: machine::host(),
            executor: executor.into(),
            device,
            build,
            fetched: false,
        }
    }
}

#[derive(Debug)]
pub enum Lookup {
    Missing,
    /// The key has results, but something has changed that each of their jobs used.
    Stale,
    /// With what is wrong.
    Damaged(String),
    Found(Entry),
    /// Whole, but it had to be hashed to tell. Saving it spares the next run that.
    Rehashed(Entry),
}

impl Lookup {
    pub fn entry(self) -> Option<Entry> {
        match self {
            Self::Found(entry) | Self::Rehashed(entry) => Some(entry),
            Self::Missing | Self::Stale | Self::Damaged(_) => None,
        }
    }
}

impl Store {
    /// The key's newest sound result of those that `holds` is true for.
    pub fn lookup(&self, key: Digest, holds: impl Fn(&Entry) -> bool) -> Lookup {
        let mut lookup = Lookup::Missing;
        for file in self.entry_files(key) {
            let found = match read_entry(&file, key) {
                Ok(entry) if holds(&entry) => self.examine(entry),
                Ok(_) => Lookup::Stale,
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                Err(_) => Lookup::Damaged("its entry cannot be read".into()),
            };
            match (&found, &lookup) {
                (Lookup::Found(_) | Lookup::Rehashed(_), _) => return found,
                (_, Lookup::Damaged(_)) => {}
                _ => lookup = found,
            }
        }
        lookup
    }

    fn examine(&self, entry: Entry) -> Lookup {
        let folder = self.path(&entry);
        let unsynced = entry.unsynced.filter(|boot| *boot == machine::boot());
        if unsynced == entry.unsynced && entry.artifact.is_untouched(&folder) {
            return Lookup::Found(entry);
        }
        match entry.artifact.verify(&folder) {
            Ok(artifact) => Lookup::Rehashed(Entry { artifact, unsynced, ..entry }),
            Err(damage) => Lookup::Damaged(damage),
        }
    }

    /// Where a key's entries may be, the newest first. The older ones are listed only if asked for.
    fn entry_files(&self, key: Digest) -> impl Iterator<Item = PathBuf> {
        let older = std::iter::once(()).flat_map(move |()| {
            let mut files = disk::children(&self.older(key));
            files.sort_by_cached_key(|file| fs::metadata(file).and_then(|it| it.modified()).ok());
            files.into_iter().rev()
        });
        std::iter::once(self.entry_file(key)).chain(older)
    }

    pub(super) fn older(&self, key: Digest) -> PathBuf {
        self.top.join(OLDER).join(&*key.hex())
    }

    /// Where an entry goes when its key gets a newer one.
    pub(super) fn older_file(&self, entry: &Entry) -> PathBuf {
        let name = entry.seen.iter().fold(&mut Hasher::default(), |all, it| all.part(it)).finish();
        self.older(entry.key).join(&*name.hex())
    }

    /// Every entry's file in the cache, with the key that its place says.
    pub(super) fn all_entry_files(&self) -> Vec<(PathBuf, Option<Digest>)> {
        let key = |path: &Path| disk::name(path).parse().ok();
        let older = self.all(OLDER).into_iter().map(|file| (file.parent().and_then(key), file));
        let newest = self.all("keys").into_iter().map(|file| (key(&file), file));
        newest.chain(older).map(|(key, file)| (file, key)).collect()
    }

    /// A key's entries that can be read, the newest first, without a look at their artifacts.
    pub(crate) fn entries(&self, key: Digest) -> impl Iterator<Item = Entry> {
        self.entry_files(key).filter_map(move |file| read_entry(&file, key).ok())
    }

    /// `None` if its key has moved on.
    pub(super) fn file_of(&self, entry: &Entry) -> Option<PathBuf> {
        let is_it = |found: Entry| (&found.result, &found.seen) == (&entry.result, &entry.seen);
        let mut files = [self.entry_file(entry.key), self.older_file(entry)].into_iter();
        files.find(|file| read_entry(file, entry.key).is_ok_and(is_it))
    }

    /// Of the key's newest result. The key's fields are the same for all.
    pub fn details(&self, key: Digest) -> Option<Details> {
        self.entry_files(key).find_map(|file| read_details(&file))
    }

    pub fn details_of(&self, entry: &Entry) -> Option<Details> {
        read_details(&self.file_of(entry)?)
    }

    /// Forgets a damaged result, unless its key has moved on.
    pub(crate) fn evict(&self, entry: &Entry) -> io::Result<()> {
        self.file_of(entry).map_or(Ok(()), fs::remove_file)
    }
}

pub(super) fn read_entry(file: &Path, key: Digest) -> io::Result<Entry> {
    let mut bytes = Vec::with_capacity(2048);
    // Through `take`, reading to the end does not first ask for the file's size.
    File::open(file)?.take(u64::MAX).read_to_end(&mut bytes)?;
    let text = String::from_utf8(bytes).map_err(io::Error::other)?;
    let entry: Entry = serde_json::from_str(text.lines().next().unwrap_or_default())?;
    let sound = entry.key == key && is_result_name(&entry.result);
    if sound { Ok(entry) } else { Err(io::ErrorKind::InvalidData.into()) }
}

pub(super) fn read_details(file: &Path) -> Option<Details> {
    serde_json::from_str(fs::read_to_string(file).ok()?.lines().nth(1)?).ok()
}

pub(crate) fn is_result_name(name: &str) -> bool {
    name.len() > 2 && name.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

pub(super) fn encode(entry: &Entry, details: &Details) -> io::Result<String> {
    Ok(serde_json::to_string(entry)? + "\n" + &serde_json::to_string(details)? + "\n")
}
