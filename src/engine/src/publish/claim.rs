//! Gives each pipeline a folder of its own under `reports/`, even where two files have one stem.

use crate::{Digest, digest::Hasher, disk};
use serde::{Deserialize, Serialize};
use std::{
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

/// Says whose folder it is.
const MARK: &str = ".pipeline-v1.json";

/// A pipeline file with its overrides. Both paths are hashed, since the folder may be made public.
#[derive(PartialEq, Serialize, Deserialize)]
struct Owner {
    /// Its path from the reports folder, which stays the same when the two move together.
    relative: Digest,
    /// Its absolute path, which stays the same when the reports folder moves alone.
    absolute: Digest,
}

impl Owner {
    fn new(reports: &Path, name: &str, file: &Path) -> Self {
        let shared = file.iter().zip(reports).take_while(|(a, b)| a == b).count();
        let up = reports.iter().skip(shared).map(|_| "..".as_ref());
        let relative: PathBuf = up.chain(file.iter().skip(shared)).collect();
        let hash = |path: &Path| {
            Hasher::default().part(name).part(path.as_os_str().as_encoded_bytes()).finish()
        };
        Self { relative: hash(&relative), absolute: hash(file) }
    }

    fn of(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(MARK)).ok()?).ok()
    }

    fn is_same_as(&self, other: &Self) -> bool {
        self.relative == other.relative || self.absolute == other.absolute
    }

    /// Marks the folder, and says whether that was done. Unless it is to `replace` a mark, it is
    /// not done if a run of another pipeline has just been quicker.
    fn mark(&self, folder: &Path, replace: bool) -> io::Result<bool> {
        fs::create_dir_all(folder)?;
        let mode = Permissions::from_mode(0o666);
        let mut draft = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
        draft.write_all(&serde_json::to_vec(self)?)?;
        let mark = folder.join(MARK);
        match if replace { draft.persist(&mark) } else { draft.persist_noclobber(&mark) } {
            Ok(_) => Ok(true),
            Err(_) if !replace && mark.exists() => {
                Ok(Self::of(folder).is_some_and(|it| it.is_same_as(self)))
            }
            // A file system without hard links can only replace.
            Err(failed) => Ok(failed.file.persist(mark).map(|_| true)?),
        }
    }
}

pub struct Claim {
    pub folder: PathBuf,
    /// Whether the pipeline has only now been sent here, since its usual folder is another's.
    pub is_displaced: bool,
}

/// Finds or makes the folder that the pipeline `file` publishes to under `name`.
pub fn claim(reports: &Path, name: &str, file: &Path) -> io::Result<Claim> {
    fs::create_dir_all(reports)?;
    let (own, usual) = (Owner::new(&reports.canonicalize()?, name, file), reports.join(name));
    let is_own = |folder: &PathBuf| Owner::of(folder).is_some_and(|it| it.is_same_as(&own));
    let find_other = || {
        let all = fs::read_dir(reports).ok()?.flatten().map(|entry| entry.path());
        all.filter(|it| disk::name(it).starts_with(&format!("{name}~"))).filter(is_own).min()
    };
    if let Some(folder) = Some(usual.clone()).filter(is_own).or_else(find_other) {
        if Owner::of(&folder).is_some_and(|before_a_move| before_a_move != own) {
            own.mark(&folder, true)?;
        }
        return Ok(Claim { folder, is_displaced: false });
    }
    let around = disk::escape(disk::name(file.parent().unwrap_or(file)));
    let others = (1..).map(|number| match number {
        1 => reports.join(format!("{name}~{around}")),
        _ => reports.join(format!("{name}~{around}~{number}")),
    });
    for folder in [usual.clone()].into_iter().chain(others) {
        let is_free = Owner::of(&folder).is_none_or(|owner| owner.is_same_as(&own));
        let is_damaged = || folder.join(MARK).exists() && Owner::of(&folder).is_none();
        if is_free && own.mark(&folder, is_damaged())? {
            return Ok(Claim { is_displaced: folder != usual, folder });
        }
    }
    unreachable!("the numbers do not end")
}
