//! A record's way into the cache and out of it.

use super::record::Record;
use crate::{
    Digest,
    store::{Store, Workspace},
};
use std::io;

impl Record {
    /// Gives the names of its parts, for the result's entry.
    pub fn save(self, workspace: &Workspace) -> io::Result<Box<[Digest]>> {
        let save = |mut part: Self| {
            part.add_fingerprints();
            workspace.keep_record(&serde_json::to_vec(&part)?)
        };
        self.into_parts().into_iter().map(save).collect()
    }

    /// `None` if there are no parts, or one is missing or damaged.
    pub fn load(store: &Store, parts: &[Digest]) -> Option<Self> {
        let load = |&part: &Digest| serde_json::from_slice::<Self>(&store.record(part)?).ok();
        let (first, rest) = parts.split_first()?;
        let mut record = load(first)?;
        for part in rest {
            record.extend(load(part)?);
        }
        Some(record)
    }
}
