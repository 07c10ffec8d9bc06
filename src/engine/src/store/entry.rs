//! What a key points to.
//!
//! An entry's file has two lines of JSON. Every run reads the first, the [`Entry`]; only
//! explanations need the second, the [`Details`].

use super::{Artifact, Store};
use crate::{Digest, key::Field, machine};
use serde::{Deserialize, Serialize};
use std::{
    fs::{self, File},
    io::{self, Read},
};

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
        }
    }
}

#[derive(Debug)]
pub enum Lookup {
    Missing,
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
            Self::Missing | Self::Damaged(_) => None,
        }
    }
}

impl Store {
    pub fn lookup(&self, key: Digest) -> Lookup {
        let entry = match self.entry(key) {
            Ok(entry) => entry,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Lookup::Missing,
            Err(_) => return Lookup::Damaged("its entry cannot be read".into()),
        };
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

    /// Reads an entry without a look at its artifact.
    pub(super) fn entry(&self, key: Digest) -> io::Result<Entry> {
        let mut bytes = Vec::with_capacity(2048);
        // Through `take`, reading to the end does not first ask for the file's size.
        File::open(self.entry_file(key))?.take(u64::MAX).read_to_end(&mut bytes)?;
        let text = String::from_utf8(bytes).map_err(io::Error::other)?;
        let entry: Entry = serde_json::from_str(text.lines().next().unwrap_or_default())?;
        let sound = entry.key == key && is_result_name(&entry.result);
        if sound { Ok(entry) } else { Err(io::ErrorKind::InvalidData.into()) }
    }

    pub fn details(&self, key: Digest) -> Option<Details> {
        serde_json::from_str(fs::read_to_string(self.entry_file(key)).ok()?.lines().nth(1)?).ok()
    }

    /// Forgets a damaged result, unless its key has moved on.
    pub(crate) fn evict(&self, entry: &Entry) -> io::Result<()> {
        match self.entry(entry.key) {
            Ok(current) if current.result == entry.result => {
                fs::remove_file(self.entry_file(entry.key))
            }
            _ => Ok(()),
        }
    }
}

pub(crate) fn is_result_name(name: &str) -> bool {
    name.len() > 2 && name.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

pub(super) fn encode(entry: &Entry, details: &Details) -> io::Result<String> {
    Ok(serde_json::to_string(entry)? + "\n" + &serde_json::to_string(details)? + "\n")
}
