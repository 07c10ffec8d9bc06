//! Keeps the files that someone has added to a result from the built-ins that read it.

use super::original::Original;
use crate::{
    execute::{Gathered, Supply, Task, Venue, Work},
    store::Entry,
};
use anyhow::Result;
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

/// A built-in reads its inputs where they lie. This points it at a clean copy of each result that
/// holds more than its job made, since the rest is in no key.
pub fn hide_strays(task: &mut Task, venue: &Venue) -> Result<()> {
    if matches!(task.work, Work::Command { .. }) {
        return Ok(());
    }
    for (name, supply) in &mut task.inputs {
        if !supply.entries().any(|(entry, _)| entry.artifact.has_strays()) {
            continue;
        }
        let clean = |entry: &Entry, folder: &mut PathBuf| -> Result<()> {
            if entry.artifact.has_strays() {
                let (original, copy) = (Original::Result(entry, folder), venue.scratch.temporary());
                let written = original.write(venue, &copy, &|| false);
                written.map_err(|error| original.blame(Path::new(&**name), error))?;
                *folder = copy;
            }
            Ok(())
        };
        match supply {
            Supply::One(entry, folder) | Supply::Part(entry, folder) => clean(entry, folder)?,
            Supply::Gathered(gathered) => {
                let (mut members, entries) = (gathered.members.clone(), gathered.entries.clone());
                let folders = members.iter_mut().flat_map(|member| &mut member.folder);
                entries.iter().zip(folders).try_for_each(|(entry, folder)| clean(entry, folder))?;
                *gathered = Arc::new(Gathered::new(members, entries, gathered.errors));
            }
        }
    }
    Ok(())
}
