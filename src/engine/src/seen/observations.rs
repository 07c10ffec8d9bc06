//! What one job has done with each path, and what was there at the time.

use super::{
    asking::{Found, Stamp},
    journal::Journal,
    listing, python,
    record::Record,
    rules,
    spelling::{Place, Spelling, is_within},
    variables::Variables,
    zones::{self, Zone, Zones},
};
use crate::{
    Digest, disk,
    environment::Pinned,
    sources::Sources,
    watch::{Access, Observer, normalize},
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{HashMap, HashSet},
    ffi::{OsStr, OsString},
    fs::{self, File, Metadata},
    io::Read,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    sync::Arc,
};
use walkdir::WalkDir;

/// The most paths that are kept for one job. A job that uses more counts as not watched.
const MOST_PATHS: usize = 2_000_000;
/// A file up to this size is hashed as the job opens it, until so many bytes have been in all.
/// Then an edit during the job cannot hide what it read. The others are hashed at its end.
const HASHED_AT_ONCE: (u64, u64) = (1 << 20, 64 << 20);

/// What the rules need to know of a job before it starts.
#[derive(Clone)]
pub struct Job {
    pub sources: Arc<Sources>,
    /// Folders and files that its key covers, or that exist only for it.
    pub covered: Vec<PathBuf>,
    /// Folders in its declared paths that the key leaves out, such as a `.venv`. Each is given as
    /// the job reaches it, and then as it lies.
    pub unkeyed: Vec<(PathBuf, PathBuf)>,
    pub checkpoint: PathBuf,
    /// The caller's variables that it gets, whose values must not be stored.
    pub secrets: Vec<String>,
    /// The files of its environment, if it has one.
    pub pinned: Option<Pinned>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Observation {
    pub zone: Zone,
    /// What was there when the job first looked.
    pub found: Option<Found>,
    /// If it was a file, and the job opened it before any write of its own.
    pub reading: Option<Reading>,
    /// If the job listed it.
    pub names: Option<Vec<String>>,
    /// Whether any of those listings was not made to look for a module.
    pub is_listed_on_purpose: bool,
    /// If the job went through it, and it is a link.
    pub leads_to: Option<Place>,
    pub ran: bool,
    pub written: bool,
    /// Its size before, if the job only opened it for writing in ways that keep its content.
    pub size_before_writing: Option<u64>,
    pub read_after_writing: bool,
    /// Whether the job put it there, with all that is in it.
    pub made: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Reading {
    pub stamp: Stamp,
    pub hash: Option<Digest>,
    /// Whether the job could write to it too.
    pub writable: bool,
    /// Whether it had changed when the job opened it again.
    pub unsettled: bool,
}

/// By the path's bytes, which hash much faster than its components.
pub(super) type Paths = HashMap<OsString, Observation>;

pub struct Observations {
    pub(super) job: Job,
    pub(super) variables: Arc<Variables>,
    pub(super) spelling: Spelling,
    /// Seconds since 1970.
    pub(super) started: f64,
    pub(super) paths: Paths,
    /// Why some of what the job used was not seen.
    pub(super) missed: Option<String>,
    /// What the earlier attempts used, whose checkpoint this one resumes.
    pub(super) inherited: Option<Record>,
    /// Whether they were read from the journal of an attempt on another machine.
    pub(super) is_of_another_host: bool,
    zones: Zones,
    /// The path by which the job came to a folder, where that has a link in it.
    aliases: HashMap<PathBuf, PathBuf>,
    has_made_links: bool,
    has_asked_git: bool,
    has_run_make: bool,
    /// What it has run or tried to, but for bash and the coreutils.
    programs: HashSet<PathBuf>,
    has_started: bool,
    has_left_group: bool,
    /// The thread whose access is being observed.
    thread: u32,
    /// For each thread, the path that it has just looked at, and at most opened as a folder since.
    just_probed: HashMap<u32, PathBuf>,
    /// Whether the listing that is being observed is made as Python's imports make theirs.
    is_listing_for_import: bool,
    hashed_bytes: u64,
    setuid: Option<PathBuf>,
    journal: Option<Journal>,
}

impl Observations {
    pub fn new(job: Job, inherited: Option<Record>) -> Self {
        let variables = Variables::of_job(job.pinned.is_some());
        Self { inherited, ..Self::with_variables(job, variables) }
    }

    pub(super) fn with_variables(job: Job, variables: Arc<Variables>) -> Self {
        Self {
            spelling: Spelling::new(&job.sources.root, &job.secrets, &variables),
            zones: Zones::new(&job.sources.root, &variables),
            job,
            variables,
            started: disk::now(),
            paths: HashMap::with_capacity(64),
            missed: None,
            inherited: None,
            is_of_another_host: false,
            aliases: HashMap::new(),
            has_made_links: false,
            has_asked_git: false,
            has_run_make: false,
            programs: HashSet::new(),
            has_started: false,
            has_left_group: false,
            thread: 0,
            just_probed: HashMap::new(),
            is_listing_for_import: false,
            hashed_bytes: 0,
            setuid: None,
            journal: None,
        }
    }

    /// A program that the job ran, and that watching has kept from gaining its privileges.
    pub fn setuid_program(&self) -> Option<&Path> {
        self.setuid.as_deref()
    }

    /// Whether nothing of the job can outlive its process group: no process has left that group, and
    /// it has run no program that could have a service start one. Those that `is_plain` cannot.
    pub fn is_self_contained(&self, is_plain: impl Fn(&Path) -> bool) -> bool {
        !self.has_left_group && self.missed.is_none() && self.programs.iter().all(|it| is_plain(it))
    }

    /// The record of a job that has ended. Links in `out` become copies, so they count as read.
    pub fn conclude(mut self, out: &Path) -> Record {
        self.journal = None;
        if self.has_made_links {
            for entry in WalkDir::new(out).follow_links(true).into_iter().flatten() {
                let access = if entry.file_type().is_dir() { Access::List } else { Access::Read };
                self.see(access, entry.path());
            }
        }
        rules::record(&mut self)
    }

    pub(super) fn is_covered(&self, path: &Path) -> bool {
        self.job.covered.iter().any(|covered| is_within(path, covered))
            && !self.job.unkeyed.iter().any(|(_, original)| is_within(path, original))
    }

    /// Where the path really lies, if the job reaches an unkeyed folder through its own.
    fn original_of(&self, path: &Path) -> Option<PathBuf> {
        let is_elsewhere = |(reached, original): &&(PathBuf, PathBuf)| {
            reached != original && is_within(path, reached)
        };
        let (reached, original) = self.job.unkeyed.iter().find(is_elsewhere)?;
        Some(disk::below(original, path.strip_prefix(reached).ok()?))
    }

    /// Python's importer looks at a folder right before it lists it. `glob` and `os.listdir` do not.
    fn follows_probe(&mut self, access: Access, path: &Path) -> bool {
        if access == Access::Probe {
            path.clone_into(self.just_probed.entry(self.thread).or_default());
            return false;
        }
        let Some(probed) = self.just_probed.get(&self.thread) else { return false };
        let follows = access == Access::List || access == Access::Enter && probed == path;
        if !follows {
            self.just_probed.remove(&self.thread);
        }
        follows
    }

    fn see(&mut self, access: Access, path: &Path) {
        self.has_made_links |= access == Access::LinkTo;
        let original = self.original_of(path);
        let path = original.as_deref().unwrap_or(path);
        if self.is_covered(path) {
            if (is_writing(access) || access == Access::Update)
                && is_saved_in(path, &self.job.checkpoint)
            {
                match &mut self.journal {
                    Some(journal) => journal.note_saving(),
                    None => self.journal = Some(Journal::start(self)),
                }
            }
            if self.has_made_links
                && let Ok(real) = fs::canonicalize(path)
                && !self.is_covered(&real)
            {
                self.see(access, &real);
            }
        } else if python::is_bytecode(path) {
            if let Some(source) = python::source_of(path).filter(|_| access == Access::Read) {
                self.see(access, &source);
            }
        } else if let Some(alias) = self.aliases.get(path).filter(|_| access == Access::List) {
            self.note(access, &alias.clone());
        } else {
            self.note(if access == Access::LinkTo { Access::Enter } else { access }, path);
        }
    }

    /// Updates the observation of a path outside the job's own folders.
    fn note(&mut self, access: Access, path: &Path) {
        let known = self.paths.get(path.as_os_str());
        let zone = known.map_or_else(|| self.zones.of(path), |it| it.zone);
        let is_opened_subfolder = zone == Zone::Temporary
            && matches!(access, Access::Enter | Access::List)
            && !self.zones.is_folder_for_temporary_files(path);
        let zone = if is_opened_subfolder { Zone::Ordinary } else { zone };
        let is_opening = matches!(access, Access::Read | Access::Update | Access::Run);
        let is_idle = match zone {
            Zone::Plumbing => true,
            Zone::SystemProgram => known.is_some(),
            Zone::Ordinary => access == Access::Probe && known.is_some_and(|it| it.found.is_some()),
            Zone::Cache | Zone::Temporary if access == Access::List => false,
            _ => {
                !(is_opening
                    || is_writing(access)
                    || python::is_site(path)
                    || self.is_on_path(path))
            }
        };
        if is_idle || python::is_idle_metadata(path) {
            return;
        }
        if known.is_none() && self.paths.len() >= MOST_PATHS {
            self.missed = Some(format!("it used more than {MOST_PATHS} paths"));
            return;
        }
        let mut it = self.paths.remove(path.as_os_str()).unwrap_or(Observation::new(zone));
        let before = self.journal.is_some().then(|| it.clone());
        it.zone = zone;
        match access {
            _ if zone == Zone::SystemProgram => it.look(path),
            Access::Read | Access::Update | Access::Run => self.open(&mut it, access, path),
            Access::Amend if !it.written => {
                it.size_before_writing = Some(fs::metadata(path).map_or(0, |stat| stat.len()));
                it.written = true;
            }
            Access::Write | Access::Replace => {
                (it.written, it.size_before_writing) = (true, None);
                it.made |= access == Access::Replace;
            }
            Access::MakeFolder if it.found == Some(Found::Nothing) || !path.exists() => {
                (it.written, it.made) = (true, true);
            }
            Access::List if matches!(zone, Zone::Ordinary | Zone::Cache | Zone::Temporary) => {
                it.names = it.names.take().or_else(|| listing::names(path, &self.spelling));
                it.is_listed_on_purpose |= !self.is_listing_for_import;
            }
            Access::ReadLink if it.leads_to.is_none() && path.is_symlink() => {
                it.leads_to = fs::canonicalize(path).ok().map(|end| self.spelling.place(&end));
            }
            Access::Probe | Access::Enter => it.look(path),
            _ => {}
        }
        let is_first_run = access == Access::Run && it.found == Some(Found::Executable) && !it.ran;
        it.ran |= is_first_run;
        if let Some(journal) = &mut self.journal
            && before.as_ref() != Some(&it)
        {
            journal.append(self.spelling.place(path), &it);
        }
        let is_folder = it.found == Some(Found::Folder);
        self.paths.insert(path.into(), it);

        if is_first_run
            && zone != Zone::SystemProgram
            && let Some(interpreter) = interpreter(path)
        {
            self.see(Access::Run, &interpreter);
        }
        if zone == Zone::Ordinary && is_folder && matches!(access, Access::Enter | Access::Read) {
            self.follow_links(path);
        }
    }

    /// Whether a search of `PATH` may have come by it.
    fn is_on_path(&self, path: &Path) -> bool {
        let folder = path.parent().map(Path::as_os_str);
        self.variables.folders("PATH").iter().any(|it| Some(it.as_os_str()) == folder)
    }

    fn open(&mut self, it: &mut Observation, access: Access, path: &Path) {
        let stat = fs::metadata(path).ok();
        it.found.get_or_insert(Found::of(stat.as_ref()));
        // Opening for update creates what is missing.
        it.written |= access == Access::Update && stat.is_none();
        let Some(stat) = stat.filter(Metadata::is_file) else { return };
        let (stamp, writable) = (Stamp::of(&stat), access == Access::Update);
        if access == Access::Run && stat.mode() & 0o6000 != 0 {
            self.setuid = Some(path.into());
        }
        match &mut it.reading {
            _ if it.written => it.read_after_writing = true,
            Some(reading) => {
                reading.writable |= writable;
                if reading.stamp != stamp && !reading.unsettled {
                    reading.unsettled =
                        reading.hash.is_none() || self.hash(path, &stat) != reading.hash;
                }
            }
            None => {
                let hash = self.hash(path, &stat);
                it.reading = Some(Reading { stamp, hash, writable, unsettled: false });
            }
        }
    }

    fn hash(&mut self, path: &Path, stat: &Metadata) -> Option<Digest> {
        if stat.len() > HASHED_AT_ONCE.0 || self.hashed_bytes > HASHED_AT_ONCE.1 {
            return None;
        }
        self.hashed_bytes += stat.len();
        self.job.sources.hash(path, stat).ok()
    }

    /// Paths that start from a folder reach us with its links resolved. So the links on the way
    /// to it count by themselves, as in `cd /data/latest; cat x`.
    fn follow_links(&mut self, folder: &Path) {
        let Some(real) = fs::canonicalize(folder).ok().filter(|real| real != folder) else {
            return;
        };
        if self.aliases.insert(real, folder.into()).as_deref() != Some(folder) {
            folder.ancestors().for_each(|step| self.see(Access::ReadLink, step));
        }
    }
}

impl Observer for Observations {
    fn observe(&mut self, access: Access, path: &Path, program: &dyn Fn() -> Option<PathBuf>) {
        // These are most of the calls of a large import, and none of them counts.
        if access == Access::Probe && python::is_below_site(path) {
            return;
        }
        if access == Access::Run {
            self.has_started = true;
            self.programs.extend((!zones::is_system_program(path)).then(|| path.into()));
        }
        // The record will name today's source, so Python must compile that.
        let is_python =
            |it: PathBuf| it.file_name().is_some_and(|it| it.as_bytes().starts_with(b"python"));
        if access == Access::Read
            && python::is_outdated_bytecode(path)
            && program().is_some_and(is_python)
        {
            fs::remove_file(path).ok();
        }
        // Trackers ask Git whether the project has changes, and it then looks at every file.
        self.has_asked_git |= path.as_os_str().as_bytes().ends_with(b"/.git/index");
        let is_gits = self.has_asked_git
            && !is_writing(access)
            && !self.is_covered(path)
            && program().is_some_and(|program| program.ends_with("git"));
        self.is_listing_for_import = self.follows_probe(access, path)
            && access == Access::List
            && !program().is_some_and(|program| zones::is_system_program(&program));
        // Make decides by a file's times whether to read it, and so depends on it either way.
        self.has_run_make |= access == Access::Run && is_make(path);
        let is_makes = self.has_run_make
            && access == Access::Probe
            && program().is_some_and(|program| is_make(&program))
            && path.is_file();
        if !is_gits {
            self.see(if is_makes { Access::Read } else { access }, path);
        }
    }

    fn switch_to(&mut self, thread: u32) {
        self.thread = thread;
    }

    fn change_group(&mut self) {
        // The command's first process makes the job's own group before it runs anything.
        self.has_left_group |= self.has_started;
    }

    fn miss(&mut self) {
        self.missed = Some("one of its processes hid the paths that it used".into());
    }
}

impl Observation {
    fn new(zone: Zone) -> Self {
        Self {
            zone,
            found: None,
            reading: None,
            names: None,
            is_listed_on_purpose: false,
            leads_to: None,
            ran: false,
            written: false,
            size_before_writing: None,
            read_after_writing: false,
            made: false,
        }
    }

    fn look(&mut self, path: &Path) {
        self.found.get_or_insert_with(|| Found::at(path));
    }
}

fn is_writing(access: Access) -> bool {
    matches!(access, Access::Write | Access::Amend | Access::MakeFolder | Access::Replace)
}

fn is_make(program: &Path) -> bool {
    ["make", "gmake", "ninja", "ninja-build"].contains(&disk::name(program))
}

fn is_saved_in(path: &Path, checkpoint: &Path) -> bool {
    is_within(path, checkpoint) && path != checkpoint
}

/// The program after a script's `#!`, which the kernel starts without a system call.
fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(256).read_to_end(&mut start).ok()?;
    let mut words = start.strip_prefix(b"#!")?.split(u8::is_ascii_whitespace);
    let program = Path::new(OsStr::from_bytes(words.find(|word| !word.is_empty())?));
    program.is_absolute().then(|| normalize(program))
}
