//! Landlock rules under which a command can write anywhere but in the guarded originals.
//!
//! Landlock can only allow. So the rules allow everything that lies beside the way from the root
//! to an original, and the folders on that way can get no new entry while the command runs.

use super::guard::Guarded;
use crate::execute::Trial;
use anyhow::{Context, Result, ensure};
use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr,
};
use std::{
    collections::HashSet,
    fs::{self, Permissions},
    io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{
            fs::{MetadataExt, PermissionsExt},
            process::CommandExt,
        },
    },
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

/// That of Linux 6.2, the first that can forbid `truncate`.
const VERSION: ABI = ABI::V3;

pub struct Rules {
    ruleset: OwnedFd,
    /// Takes the place of the folder for temporary files, where that is on the way to an original.
    temporary: Option<TempDir>,
    /// Landlock does not stop `chmod`, so these are put back afterwards.
    modes: Vec<(PathBuf, u32)>,
}

impl Rules {
    pub fn new(guarded: &[Guarded], trial: &Trial) -> Result<Self> {
        let writes = AccessFs::from_write(VERSION);
        let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        let mut ruleset = ruleset.handle_access(writes)?.create()?;

        let mut closed: HashSet<&Path> = HashSet::new();
        for original in guarded {
            // Closing all the results takes fewer rules than closing one of them.
            let depth = if original.is_result { 2 } else { 0 };
            closed.extend(original.path.ancestors().nth(depth));
            closed.extend(original.linked.iter().map(PathBuf::as_path));
        }
        let is_closed = |path: &Path| path.ancestors().any(|it| closed.contains(it));
        let on_the_way: HashSet<&Path> = closed.iter().flat_map(|it| it.ancestors()).collect();
        ensure!(!on_the_way.contains(Path::new("/dev/shm")), "semaphores need new files there");
        let usual = std::env::temp_dir().canonicalize().unwrap_or_default();
        let needs_own = on_the_way.contains(&*usual) && !is_closed(&usual);
        let temporary = needs_own.then(tempfile::tempdir).transpose()?;

        let mut open = vec![trial.attempt.workspace().to_owned(), trial.attempt.checkpoint.clone()];
        open.extend(guarded.iter().flat_map(|it| it.writable.clone()));
        for folder in on_the_way.iter().filter(|it| !is_closed(it)) {
            let beside = fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
            open.extend(beside.filter(|path| !on_the_way.contains(&**path)));
        }
        for path in open {
            // Another name for a file must not open it under its guarded name.
            let access = match fs::symlink_metadata(&path) {
                Ok(stat) if stat.is_dir() => writes,
                Ok(stat) if !stat.is_symlink() && stat.nlink() == 1 => {
                    writes & AccessFs::from_file(VERSION)
                }
                _ => continue,
            };
            if let Ok(descriptor) = PathFd::new(&path) {
                ruleset = ruleset.add_rule(PathBeneath::new(descriptor, access))?;
            }
        }
        let ruleset = Option::from(ruleset).context("this kernel has no Landlock")?;
        let modes = guarded.iter().flat_map(|it| it.modes.clone()).collect();
        Ok(Self { ruleset, temporary, modes })
    }

    pub fn apply(&self, command: &mut Command) -> Result<()> {
        command.envs(self.temporary.iter().map(|folder| ("TMPDIR", folder.path())));
        let ruleset = self.ruleset.try_clone()?;
        #[expect(unsafe_code, reason = "system calls between fork and exec")]
        // SAFETY: the closure only makes system calls, with an open descriptor and no pointer. It
        // takes no lock and allocates nothing.
        unsafe {
            command.pre_exec(move || {
                rustix::thread::set_no_new_privs(true)?;
                match libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) {
                    0 => Ok(()),
                    _ => Err(io::Error::last_os_error()),
                }
            })
        };
        Ok(())
    }

    pub fn restore_modes(&self) {
        // A folder that was made unreadable hides what is in it, so the outermost go first.
        let mut modes = Vec::from_iter(&self.modes);
        modes.sort();
        for (path, mode) in modes {
            if fs::metadata(path).is_ok_and(|now| now.mode() != *mode) {
                // If this fails, the check after the job notices a change that counts.
                fs::set_permissions(path, Permissions::from_mode(*mode)).ok();
            }
        }
    }
}
