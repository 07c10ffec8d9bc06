//! The user's files that jobs declare, and the memo that spares reading them again.

use crate::{
    Digest,
    digest::Hasher,
    disk::{self, COARSEST_TICK, Signature},
    store,
};
use anyhow::{Context, Result};
use pipe_api::files::{self, Listing};
use rayon::prelude::*;
use std::{
    collections::{HashMap, HashSet},
    fs::{self, File, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{
        Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

/// `--accept` takes a change to a file with one of these extensions as a change of code.
const CODE: &[&str] = &[
    "py", "sh", "bash", "R", "r", "jl", "m", "js", "ts", "pl", "rb", "awk", "sql", "rs", "c", "h",
    "cc", "cpp", "hpp", "cu", "f90",
];
/// The tick of a file system that keeps fractions of a second, with room to spare.
const FINE_TICK: Duration = Duration::from_millis(50);
/// Waiting for a file of this size to settle is cheaper than reading it twice.
const LARGE: u64 = 32 << 20;

/// A declared path past either of these is data. A command may read it where it lies.
const MOST_BYTES: u64 = 32 << 20;
const MOST_FILES: usize = 2000;

/// A declared file, folder or pattern at one moment.
#[derive(Debug, PartialEq)]
pub struct Snapshot {
    /// As the pipeline names it.
    pub declared: PathBuf,
    pub digest: Digest,
    /// Whether a command always gets a copy of it, which leaves its `tagged` folders out.
    pub is_copied: bool,
    /// Of other tools' caches in it, such as a model hub's, where a command that gets no copy can
    /// read them. They are not among `files`, and a job may write to them.
    pub caches: Option<Digest>,
    /// The folders in it that have a `CACHEDIR.TAG`.
    pub tagged: Vec<PathBuf>,
    /// Each file's absolute path.
    pub files: Vec<(PathBuf, Signature)>,
}

impl Snapshot {
    /// What enters a key.
    pub fn keyed(&self) -> Digest {
        self.caches.map_or(self.digest, |it| Hasher::default().part(self.digest).part(it).finish())
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|(_, signature)| signature.bytes()).sum()
    }

    pub fn is_code(&self) -> bool {
        let is_code =
            |path: &Path| path.extension().is_some_and(|it| CODE.iter().any(|code| it == *code));
        self.caches.is_none() && self.files.iter().all(|(path, _)| is_code(path))
    }
}

type Memo = HashMap<Digest, (Signature, Digest)>;

pub struct Sources {
    pub root: PathBuf,
    pub reports: PathBuf,
    pub memo_file: PathBuf,
    /// By the hash of a file's path.
    memo: Mutex<Memo>,
    /// The memo's files whose times may miss a write. Their hashes serve only this run.
    unsaved: Mutex<HashSet<Digest>>,
    learned: AtomicBool,
}

impl Sources {
    /// `memo_file` is the one that [`Self::news`] was last saved to. A damaged one counts as empty.
    pub fn new(root: &Path, reports: &Path, memo_file: &Path) -> Self {
        let memo = fs::read(memo_file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self {
            root: root.into(),
            reports: reports.into(),
            memo_file: memo_file.into(),
            memo: Mutex::new(memo.unwrap_or_default()),
            unsaved: Mutex::default(),
            learned: AtomicBool::new(false),
        }
    }

    /// The memo's new content, if it has changed since the last call.
    pub fn news(&self) -> Option<Vec<u8>> {
        let learned = self.learned.swap(false, Ordering::Relaxed);
        learned.then(|| {
            let (memo, unsaved) = (self.memo(), self.unsaved());
            let saved = memo.iter().filter(|(name, _)| !unsaved.contains(name));
            serde_json::to_vec(&HashMap::<_, _>::from_iter(saved)).expect("the memo is JSON")
        })
    }

    pub fn snapshot(&self, declared: &Path) -> Result<Snapshot> {
        let Listing { files, caches } = files::list(&self.root, declared, Some(&self.reports))
            .with_context(|| format!("cannot read {}", declared.display()))?;
        let bytes: u64 = files.iter().map(|(_, stat)| stat.len()).sum();
        let is_copied = declared.is_relative() && bytes <= MOST_BYTES && files.len() <= MOST_FILES;
        let is_ours = |folder: &Path| folder == self.reports || store::is_cache(folder);
        let readable = caches.iter().filter(|_| !is_copied);
        let cached: Vec<_> = readable.flat_map(|it| files::in_cache(it, &is_ours)).collect();
        Ok(Snapshot {
            declared: declared.into(),
            digest: self.digest(declared, &files)?,
            caches: (!cached.is_empty()).then(|| self.digest(declared, &cached)).transpose()?,
            is_copied,
            tagged: caches,
            files: files.into_iter().map(|(path, stat)| (path, Signature::of(&stat))).collect(),
        })
    }

    fn digest(&self, declared: &Path, found: &[(PathBuf, Metadata)]) -> Result<Digest> {
        let top = self.root.join(declared);
        let hash = |(path, stat): &(PathBuf, Metadata)| {
            let shown = path.strip_prefix(&self.root).unwrap_or(path);
            self.hash(path, stat).with_context(|| format!("cannot read {}", shown.display()))
        };
        let hashes: Vec<Digest> = found.par_iter().map(hash).collect::<Result<_>>()?;
        let mut hasher = Hasher::default();
        for ((path, stat), hash) in found.iter().zip(hashes) {
            // What a pattern matches does not lie below it.
            let below = path.strip_prefix(&top).or(path.strip_prefix(&self.root)).unwrap_or(path);
            let below = below.as_os_str().as_encoded_bytes();
            hasher.part(below).part([u8::from(disk::is_executable(stat))]).part(hash);
        }
        Ok(hasher.finish())
    }

    /// The hash of a file's content, from the memo if `stat` is as it was then.
    pub fn hash(&self, path: &Path, stat: &Metadata) -> Result<Digest> {
        let (name, signature) =
            (Digest::of(path.as_os_str().as_encoded_bytes()), Signature::of(stat));
        if let Some(&(known, hash)) = self.memo().get(&name)
            && known == signature
        {
            return Ok(hash);
        }
        // A file changed within the current tick could change again and keep its signature.
        let tick = if stat.ctime_nsec() == 0 { COARSEST_TICK } else { FINE_TICK };
        let changed = stat.ctime() as f64 + stat.ctime_nsec() as f64 * 1e-9;
        let settled = || disk::now() - changed >= tick.as_secs_f64();
        if stat.len() >= LARGE && !settled() {
            std::thread::sleep(tick);
        }
        let settled = settled();
        let file = File::open(path)?;
        if settled && !disk::arm_times(&file) {
            self.unsaved().insert(name);
        }
        let hash = Digest::of_reader(&file)?;
        if settled && Signature::of(&fs::metadata(path)?) == signature {
            self.memo().insert(name, (signature, hash));
            self.learned.store(true, Ordering::Relaxed);
        }
        Ok(hash)
    }

    fn unsaved(&self) -> MutexGuard<'_, HashSet<Digest>> {
        self.unsaved.lock().expect("nothing panics under this lock")
    }

    fn memo(&self) -> MutexGuard<'_, Memo> {
        self.memo.lock().expect("nothing panics under this lock")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hash_is_reused_only_for_a_settled_file_with_the_same_signature() {
        let folder = tempfile::tempdir().unwrap();
        let (root, file) = (folder.path(), folder.path().join("data"));
        let sources = Sources::new(root, &root.join("reports"), &root.join("memo"));
        let digest = || sources.snapshot(Path::new("data")).unwrap().digest;

        let before = std::time::Instant::now();
        fs::write(&file, "a").unwrap();
        let first = digest();
        assert!(sources.news().is_none() || before.elapsed() > FINE_TICK / 2);

        while sources.memo().is_empty() {
            assert_eq!(digest(), first);
        }
        sources.memo().values_mut().for_each(|known| known.1 = Digest::of("planted"));
        assert_ne!(digest(), first, "the file was read again");

        let modified = fs::metadata(&file).unwrap().modified().unwrap();
        fs::File::open(&file).unwrap().set_modified(modified).unwrap();
        assert_eq!(digest(), first, "the ctime alone must void the memo");
    }
}
