//! Sends results to the remote: first what each is made of, and last its manifest.

use super::{
    MOST_BYTES, Manifest, Moved, Remote, file_object, key_object,
    manifest::{Blob, ENCLOSED, Listed},
    other_object,
};
use crate::{
    Digest,
    execute::redact,
    key::Kind,
    seen::Checker,
    store::{Details, Entry},
};
use indexmap::IndexMap;
use pipe_remote::Error;
use serde::Serialize;
use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    path::PathBuf,
};

/// Of a longer log only the end is sent.
const MOST_LOG_BYTES: u64 = 4 << 20;

/// A result of this machine that is to be pushed.
pub struct Offer<'a> {
    pub job: String,
    pub entry: &'a Entry,
    /// The variables that its stage passes outside the key.
    pub pass_env: &'a [String],
}

#[derive(Debug, Default, Serialize)]
pub struct Pushed {
    /// The bytes are those that the remote lacked.
    pub sent: Moved,
    /// How many results the remote had already.
    pub present: usize,
    /// How many of those that were sent took the place of a result with other files.
    pub replaced: usize,
    /// How many were not sent, because the remote keeps another result for their key.
    pub superseded: usize,
    /// How many were left on another remote, and so are neither here nor on this one.
    pub elsewhere: usize,
    pub withheld: Vec<Withheld>,
    /// Why the push is not complete.
    pub errors: Vec<String>,
}

/// A result that is not for other machines.
#[derive(Debug, Serialize)]
pub struct Withheld {
    pub job: String,
    pub reason: &'static str,
}

/// Where the content of a file, a log or a record is to be had.
enum Source {
    File(PathBuf),
    Bytes(Vec<u8>),
}

/// A result that is ready to go.
struct Parcel {
    manifest: Manifest,
    /// What the manifest names and does not enclose, but for its records.
    apart: Vec<(Blob, Source)>,
    /// Whether this cache only got it from a remote.
    is_fetched: bool,
}

impl Parcel {
    /// Whether it may take the place of a result on the remote.
    fn supersedes(&self, there: &Manifest, force: bool) -> bool {
        force || !self.is_fetched && self.manifest.details.made.time > there.details.made.time
    }

    /// What is to be done where the remote has `there` in its place.
    fn meets(&self, there: Option<&Manifest>, force: bool) -> Placing {
        let Some(there) = there else { return Placing::Added };
        match (there.items == self.manifest.items, self.supersedes(there, force)) {
            (true, true) if force || there.log != self.manifest.log => Placing::Added,
            (true, _) => Placing::Present,
            (false, true) => Placing::Replaced,
            (false, false) => Placing::Superseded,
        }
    }
}

/// What becomes of a result's manifest.
#[derive(Clone, Copy, PartialEq)]
enum Placing {
    Added,
    /// It takes the place of one with other files.
    Replaced,
    /// The remote has one with the same files.
    Present,
    /// The remote has one with other files, which stays.
    Superseded,
}

impl Placing {
    fn is_written(self) -> bool {
        matches!(self, Self::Added | Self::Replaced)
    }
}

enum Sending {
    Withheld(&'static str),
    /// With the bytes that were written for it, which are none if the remote had it all.
    Done(Placing, u64),
}

impl Remote {
    /// With `force`, everything is sent, whatever the remote seems to have.
    pub(crate) fn push(&self, offers: &[Offer], force: bool, checker: &Checker) -> Pushed {
        let mut pushed = Pushed::default();
        let records = self.push_records(offers, force);
        pushed.sent.bytes = records.values().flatten().sum();
        let push = |offer: &Offer| {
            let details = self.store.details_of(offer.entry);
            let details = details.ok_or_else(|| Error::Local("it has left the cache".into()))?;
            if let Some(reason) = self.reason_to_withhold(offer.entry, &details) {
                return Ok(Sending::Withheld(reason));
            }
            offer.entry.seen.iter().try_for_each(|name| records[name].clone().map(drop))?;
            self.send(&self.pack(offer, details)?, force, checker)
        };
        for (offer, sending) in offers.iter().zip(self.each(offers, push)) {
            let job = offer.job.clone();
            match sending {
                Ok(Sending::Withheld(reason)) => pushed.withheld.push(Withheld { job, reason }),
                Ok(Sending::Done(Placing::Superseded, _)) => pushed.superseded += 1,
                Ok(Sending::Done(_, 0)) => pushed.present += 1,
                Ok(Sending::Done(placing, bytes)) => {
                    pushed.replaced += usize::from(placing == Placing::Replaced);
                    pushed.sent.results += 1;
                    pushed.sent.bytes += bytes;
                }
                Err(Error::Interrupted) => {}
                Err(error @ Error::Unavailable(_)) => drop(self.complain("", "", &error)),
                Err(Error::WrongHash) => pushed.errors.push(format!(
                    "cannot push {job}: its files are not as they were made; `pipe cache verify` evicts it"
                )),
                Err(error) => pushed.errors.push(format!("cannot push {job}: {error}")),
            }
        }
        pushed.errors.extend(self.warnings());
        pushed
    }

    fn reason_to_withhold(&self, entry: &Entry, details: &Details) -> Option<&'static str> {
        let has = |kind| details.fields.iter().any(|field| field.0 == kind);
        if has(Kind::Env) {
            Some("it was made with a value under `env`")
        } else if self.store.is_private(entry) {
            Some("it has a private file")
        } else if has(Kind::Command) && entry.seen.is_empty() {
            Some("it has no record of what its command used; --force STAGE remakes it")
        } else {
            None
        }
    }

    /// Sends each record once, however many results share it, and gives the bytes written for it.
    fn push_records(&self, offers: &[Offer], force: bool) -> HashMap<Digest, Result<u64, Error>> {
        let mut users = IndexMap::<Digest, Vec<&Entry>>::new();
        for Offer { entry, .. } in offers {
            entry.seen.iter().for_each(|&name| users.entry(name).or_default().push(entry));
        }
        let is_sent = |entry: &&Entry| {
            self.store
                .details_of(entry)
                .is_some_and(|it| self.reason_to_withhold(entry, &it).is_none())
        };
        let push = |(name, users): &(Digest, Vec<&Entry>)| {
            if !users.iter().any(is_sent) {
                return Err(Error::Local("it was changed during the push".into()));
            }
            let (storage, object) = (self.storage()?, file_object(*name));
            let record = self.store.record(*name).ok_or(Error::WrongHash)?;
            // A record is small, so it is compared in full. That mends a damaged one.
            let size = record.len() as u64;
            match storage.get(&object, size) {
                Ok(Some(there)) if there == record && !force => Ok(0),
                Err(error) if !error.is_damage() => Err(error),
                _ => storage.put(&object, record).map(|()| size),
            }
        };
        let users = Vec::from_iter(users);
        users.iter().map(|it| it.0).zip(self.each(&users, push)).collect()
    }

    fn pack(
        &self,
        Offer { entry, pass_env, .. }: &Offer,
        mut details: Details,
    ) -> Result<Parcel, Error> {
        let (folder, mut sources, mut items) = (self.store.path(entry), Vec::new(), Vec::new());
        for item in &entry.artifact.0 {
            let mut file = None;
            if let Some((hash, is_executable)) = item.content {
                let path = folder.join(&*item.path);
                let blob = Blob { hash, size: fs::metadata(&path)?.len() };
                sources.push((blob, Source::File(path)));
                file = Some((blob, is_executable));
            }
            items.push(Listed { path: item.path.clone(), file });
        }
        let log = self.read_log(entry, pass_env)?.map(|text| {
            let blob = Blob { hash: Digest::of(&text), size: text.len() as u64 };
            sources.push((blob, Source::Bytes(text)));
            blob
        });
        sources.sort_by_key(|(blob, _)| (blob.size, blob.hash));
        sources.dedup_by_key(|(blob, _)| blob.hash);

        let (mut enclosed, mut apart, mut room) = (BTreeMap::new(), Vec::new(), ENCLOSED);
        for (blob, source) in sources {
            if blob.size > room {
                apart.push((blob, source));
                continue;
            }
            let bytes = match source {
                Source::File(path) => fs::read(path)?,
                Source::Bytes(bytes) => bytes,
            };
            if Digest::of(&bytes) != blob.hash {
                return Err(Error::WrongHash);
            }
            room -= blob.size;
            enclosed.insert(blob.hash, bytes);
        }
        let (&Entry { key, seconds, accepted, .. }, seen) = (*entry, entry.seen.clone());
        let is_fetched = std::mem::take(&mut details.made.fetched);
        let manifest = Manifest { key, seconds, accepted, seen, items, log, details, enclosed };
        Ok(Parcel { manifest, apart, is_fetched })
    }

    /// With `${NAME}` in the place of each proxy's address, and no URL's user or password.
    fn read_log(&self, entry: &Entry, pass_env: &[String]) -> Result<Option<Vec<u8>>, Error> {
        let Ok(mut file) = File::open(self.store.log(entry)) else { return Ok(None) };
        // The job may have printed one of those values, and they are not known any more.
        if !pass_env.is_empty() {
            return Ok(Some("(this log was not pushed, as its stage has `pass_env`)\n".into()));
        }
        let (start, mut bytes) =
            (file.metadata()?.len().saturating_sub(MOST_LOG_BYTES), Vec::new());
        file.seek(SeekFrom::Start(start))?;
        file.read_to_end(&mut bytes)?;
        let text = without_logins(&redact(&String::from_utf8_lossy(&bytes), &[]));
        Ok(Some(match text.split_once(['\n', '\r']).filter(|_| start > 0) {
            Some((_, whole_lines)) => {
                format!("(the start of this log was not pushed)\n{whole_lines}").into()
            }
            None => text.into(),
        }))
    }

    fn send(&self, parcel: &Parcel, force: bool, checker: &Checker) -> Result<Sending, Error> {
        let Parcel { manifest, apart, .. } = parcel;
        // One request may spare the upload of files that no manifest would name.
        if !apart.is_empty()
            && !self.state().was_last_key_new
            && let Some(Some(first)) =
                self.read_manifest(&key_object(manifest.key), manifest.key)?
            && parcel.meets(Some(&first), force) == Placing::Superseded
            && (first.seen == manifest.seen || self.holds(&first, checker))
        {
            return Ok(Sending::Done(Placing::Superseded, 0));
        }
        let sent = self.each(apart, |(blob, source)| self.send_file(*blob, source, force));
        let sent: u64 = sent.into_iter().sum::<Result<_, _>>()?;
        let bytes = manifest.encode();
        let placing = self.send_manifest(parcel, &bytes, force, checker)?;
        let written = if placing.is_written() { bytes.len() as u64 } else { 0 };
        Ok(Sending::Done(placing, sent + written))
    }

    /// `Some(None)` is an object that is no sound manifest.
    fn read_manifest(&self, object: &str, key: Digest) -> Result<Option<Option<Manifest>>, Error> {
        match self.storage()?.get(object, MOST_BYTES) {
            Err(error) if error.is_damage() => Ok(Some(None)),
            got => Ok(got?.map(|bytes| Manifest::decode(&bytes, key).ok())),
        }
    }

    /// Writes the manifest, which `bytes` encode, unless the remote has it or one that is to stay.
    fn send_manifest(
        &self,
        parcel: &Parcel,
        bytes: &[u8],
        force: bool,
        checker: &Checker,
    ) -> Result<Placing, Error> {
        let (storage, Manifest { key, seen, .. }) = (self.storage()?, &parcel.manifest);
        let (object, read) = (key_object(*key), |object: &str| self.read_manifest(object, *key));
        // While the remote lacks one key after another, asking first would only double the requests.
        let is_likely_new = self.state().was_last_key_new;
        let mut first = if is_likely_new { None } else { read(&object)? };
        let is_new = first.is_none() && storage.put_new(&object, bytes.into())?;
        self.state().was_last_key_new = is_new;
        if is_new {
            return Ok(Placing::Added);
        } else if first.is_none() {
            first = read(&object)?;
        }
        match first.flatten() {
            // Each may hold on a machine where the other does not, so both stay.
            Some(first) if first.seen != *seen => {
                // If that one holds here too, as another clone's does, runs take only the first.
                let contest =
                    self.holds(&first, checker).then(|| parcel.meets(Some(&first), force));
                if contest == Some(Placing::Superseded) {
                    return Ok(Placing::Superseded);
                }
                let own = other_object(*key, seen);
                let placing = parcel.meets(read(&own)?.flatten().as_ref(), force);
                if placing.is_written() {
                    if parcel.supersedes(&first, force) {
                        storage.put(&other_object(*key, &first.seen), first.encode())?;
                        storage.put(&object, bytes.into())?;
                    }
                    // A push at the same time may replace the first without having seen this one.
                    storage.put(&own, bytes.into())?;
                }
                Ok(contest
                    .filter(|it| *it == Placing::Replaced && placing.is_written())
                    .unwrap_or(placing))
            }
            first => {
                let placing = parcel.meets(first.as_ref(), force);
                if placing.is_written() {
                    storage.put(&object, bytes.into())?;
                }
                Ok(placing)
            }
        }
    }

    /// Gives the bytes that were written.
    fn send_file(
        &self,
        Blob { hash, size }: Blob,
        source: &Source,
        force: bool,
    ) -> Result<u64, Error> {
        let (storage, object) = (self.storage()?, file_object(hash));
        // Results that share a file wait for the one that sends it.
        let cell = self.state().sendings.entry(hash).or_default().clone();
        let mut written = 0;
        let send = || {
            if !force
                && !self.store.is_damaged_on_remote(hash)
                && storage.size(&object)? == Some(size)
            {
                return Ok(());
            }
            match source {
                Source::File(path) => {
                    storage.upload(&object, File::open(path)?, size, hash.into())?
                }
                Source::Bytes(bytes) => storage.upload(&object, &bytes[..], size, hash.into())?,
            }
            self.store.forget_damage_on_remote(hash);
            written = size;
            Ok(())
        };
        cell.get_or_init(send).clone().map(|()| written)
    }
}

/// `text` without the `user:password@` of any URL. A user's name alone goes too: it may be a token.
fn without_logins(text: &str) -> String {
    let ends_host = |it: char| it.is_whitespace() || "/\"<>".contains(it);
    let parts = text.split("://").enumerate().map(|(index, part)| {
        let authority = part.split(ends_host).next().filter(|_| index > 0);
        authority.and_then(|it| it.rfind('@')).map_or(part, |at| &part[at + 1..])
    });
    Vec::from_iter(parts).join("://")
}
