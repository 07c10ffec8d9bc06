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
}

enum Sending {
    Withheld(&'static str),
    /// With the bytes that were written for it, which are none if the remote had it all.
    Done(u64),
}

impl Remote {
    /// With `force`, everything is sent, whatever the remote seems to have.
    pub(crate) fn push(&self, offers: &[Offer], force: bool) -> Pushed {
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
            self.send(self.pack(offer, details)?, force).map(Sending::Done)
        };
        for (offer, sending) in offers.iter().zip(self.each(offers, push)) {
            let job = offer.job.clone();
            match sending {
                Ok(Sending::Withheld(reason)) => pushed.withheld.push(Withheld { job, reason }),
                Ok(Sending::Done(0)) => pushed.present += 1,
                Ok(Sending::Done(bytes)) => {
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
        details: Details,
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
        let manifest = Manifest { key, seconds, accepted, seen, items, log, details, enclosed };
        Ok(Parcel { manifest, apart })
    }

    /// With `${NAME}` in the place of each proxy's address.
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
        let text = redact(&String::from_utf8_lossy(&bytes), &[]);
        Ok(Some(match text.split_once(['\n', '\r']).filter(|_| start > 0) {
            Some((_, whole_lines)) => {
                format!("(the start of this log was not pushed)\n{whole_lines}").into()
            }
            None => text.into(),
        }))
    }

    /// Gives the bytes that were written.
    fn send(&self, Parcel { manifest, apart }: Parcel, force: bool) -> Result<u64, Error> {
        let sent = self.each(&apart, |(blob, source)| self.send_file(*blob, source, force));
        let sent: u64 = sent.into_iter().sum::<Result<_, _>>()?;
        Ok(sent + self.send_manifest(&manifest, force)?)
    }

    /// Makes it the key's first manifest, unless the remote has it. Gives the bytes that were written.
    fn send_manifest(&self, manifest: &Manifest, force: bool) -> Result<u64, Error> {
        let (storage, key, bytes) = (self.storage()?, manifest.key, manifest.encode());
        let (object, size) = (key_object(key), bytes.len() as u64);
        // `Some(None)` is an object that is no sound manifest.
        let read = |object: &str| match storage.get(object, MOST_BYTES) {
            Err(error) if error.is_damage() => Ok(Some(None)),
            got => Ok::<_, Error>(got?.map(|bytes| Manifest::decode(&bytes, key).ok())),
        };
        // While the remote lacks one key after another, asking first would only double the requests.
        let is_likely_new = self.state().was_last_key_new;
        let mut first = if is_likely_new { None } else { read(&object)? };
        let is_new = first.is_none() && storage.put_new(&object, bytes.clone())?;
        self.state().was_last_key_new = is_new;
        if is_new {
            return Ok(size);
        } else if first.is_none() {
            first = read(&object)?;
        }
        let is_it =
            |there: &Manifest| !force && there.items == manifest.items && there.log == manifest.log;
        match first.flatten() {
            // That one may hold on a machine where this one does not, so it stays among the others.
            Some(first) if first.seen != manifest.seen => {
                let own = other_object(key, &manifest.seen);
                if read(&own)?.flatten().is_some_and(|it| is_it(&it)) {
                    return Ok(0);
                }
                storage.put(&other_object(key, &first.seen), first.encode())?;
                storage.put(&object, bytes.clone())?;
                // A push at the same time may replace the first without having seen this one.
                storage.put(&own, bytes)?;
            }
            Some(first) if is_it(&first) => return Ok(0),
            _ => storage.put(&object, bytes)?,
        }
        Ok(size)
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
