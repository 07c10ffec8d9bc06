//! A mount namespace in which each guarded original is covered, by its copy or by an overlay that
//! takes the writes. Where the kernel or the file system has no overlays, it is read-only instead.
//!
//! A short-lived process makes the namespace, so that a refusal shows before the command starts.
//! Descriptors then keep it, for the command to join and for this process to look into.

use super::guard::{Guarded, Member};
use crate::{
    disk,
    execute::{Shell, Trial},
};
use anyhow::{Result, ensure};
use rustix::{
    fs::{CWD, Mode, OFlags, ResolveFlags, StatVfsMountFlags, open, openat2, statvfs},
    mount::{
        MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount,
        mount_bind_recursive, mount_change, mount_remount, move_mount, open_tree,
    },
    process::{chdir, chroot, fchdir, getegid, geteuid},
    thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space, unshare_unsafe},
};
use std::{
    collections::HashMap,
    ffi::{CStr, CString},
    fs::{self, File},
    io,
    os::{
        fd::{AsFd, AsRawFd},
        unix::{ffi::OsStrExt, process::CommandExt},
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Arc, LazyLock},
};

pub struct Namespace {
    handles: Arc<Handles>,
    /// Holds the overlays' upper layers.
    layers: PathBuf,
    upper_layers: HashMap<PathBuf, PathBuf>,
}

struct Handles {
    /// Root needs no user namespace.
    user: Option<File>,
    mount: File,
    root: File,
}

/// One mount, spelt out beforehand since a forked process must not allocate.
struct Step {
    source: CString,
    target: CString,
    /// The options of an overlay, which is tried first.
    overlay: Option<CString>,
    /// The flags that make the bind mount read-only, if it is to be.
    read_only: Option<MountFlags>,
    /// Whether the target is a link, which is itself to be covered.
    is_on_link: bool,
}

impl Namespace {
    pub fn is_available() -> bool {
        static IS_AVAILABLE: LazyLock<bool> = LazyLock::new(|| Handles::new(Vec::new()).is_ok());
        *IS_AVAILABLE
    }

    pub fn new(members: &[Member], guarded: &[Guarded], trial: &Trial) -> Result<Self> {
        let layers = trial.venue.scratch.temporary();
        fs::create_dir(&layers)?;
        let mut plan = Plan { layers: layers.canonicalize()?, ..Plan::default() };
        let mut make = || {
            members.iter().try_for_each(|it| plan.show(it))?;
            let workspace = trial.attempt.workspace().canonicalize()?;
            guarded.iter().try_for_each(|it| plan.cover(it, &workspace))?;
            Handles::new(std::mem::take(&mut plan.steps))
        };
        let handles = make().inspect_err(|_| drop(disk::remove(&layers)))?;
        Ok(Self { handles: Arc::new(handles), layers, upper_layers: plan.upper_layers })
    }

    pub fn upper_layer(&self, original: &Path) -> Option<&Path> {
        self.upper_layers.get(original).map(PathBuf::as_path)
    }

    pub fn apply(&self, command: &mut Command, folder: &Path) -> Result<()> {
        let (handles, folder) = (self.handles.clone(), text(folder)?);
        let join = move || {
            if let Some(user) = &handles.user {
                move_into_link_name_space(user.as_fd(), Some(LinkNameSpaceType::User))?;
            }
            move_into_link_name_space(handles.mount.as_fd(), Some(LinkNameSpaceType::Mount))?;
            // Joining resets the root and the working directory.
            fchdir(&handles.root)?;
            chroot(c".")?;
            Ok(chdir(&*folder)?)
        };
        #[expect(unsafe_code, reason = "system calls between fork and exec")]
        // SAFETY: `join` only makes system calls. It takes no lock and allocates nothing.
        unsafe {
            command.pre_exec(join)
        };
        Ok(())
    }

    pub fn locate(&self, path: &Path) -> io::Result<PathBuf> {
        let own = |descriptor| PathBuf::from(format!("/proc/self/fd/{descriptor}"));
        let (root, flags) = (&self.handles.root, OFlags::PATH | OFlags::CLOEXEC);
        let path = path.strip_prefix(own(root.as_raw_fd())).unwrap_or(path);
        let resolved = loop {
            match openat2(root, path, flags, Mode::empty(), ResolveFlags::IN_ROOT) {
                // A rename anywhere on the machine makes the kernel doubt a `..`.
                Err(rustix::io::Errno::AGAIN) => {}
                // A kernel that old has no overlays for users, so the links lead the same way here.
                Err(rustix::io::Errno::NOSYS) => break Path::new("/").join(path).canonicalize()?,
                found => break fs::read_link(own(found?.as_raw_fd()))?,
            }
        };
        Ok(own(root.as_raw_fd()).join(resolved.strip_prefix("/").map_err(io::Error::other)?))
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        // What cannot be removed now goes with the run's folder.
        disk::remove(&self.layers).ok();
    }
}

impl Handles {
    fn new(steps: Vec<Step>) -> Result<Self> {
        let own = fs::read_link("/proc/self")?;
        ensure!(own == Path::new(&std::process::id().to_string()), "/proc shows other processes");
        // In a user namespace, root would lose its access to other users' files.
        let (user, group) = (geteuid(), getegid());
        let maps = (!user.is_root())
            .then(|| [user.as_raw(), group.as_raw()].map(|id| format!("{id} {id} 1")));
        let has_user = maps.is_some();
        let prepare = move || {
            separate(maps.as_ref())?;
            steps.iter().try_for_each(Step::take)
        };
        let mut command = Shell::get()?.command("read -r", &[]);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        #[expect(unsafe_code, reason = "system calls between fork and exec")]
        // SAFETY: `prepare` only makes system calls. It takes no lock and allocates nothing.
        let mut maker = unsafe { command.pre_exec(prepare) }.process_group(0).spawn()?;
        let open = |name| File::open(format!("/proc/{}/{name}", maker.id()));
        let (user, mount, root) = (has_user.then(|| open("ns/user")), open("ns/mnt"), open("root"));
        // Waiting closes its input, which ends it.
        maker.wait()?;
        Ok(Self { user: user.transpose()?, mount: mount?, root: root? })
    }
}

/// Moves this process into new namespaces. `maps` keep its user and its group what they are.
fn separate(maps: Option<&[String; 2]>) -> io::Result<()> {
    let user = if maps.is_some() { UnshareFlags::NEWUSER } else { UnshareFlags::empty() };
    #[expect(unsafe_code, reason = "a system call")]
    // SAFETY: the call is unsafe only for a table of descriptors, which these flags leave alone.
    unsafe { unshare_unsafe(user | UnshareFlags::NEWNS) }?;
    let write = |path: &CStr, text: &str| {
        let file = open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
        rustix::io::write(file, text.as_bytes())
    };
    if let Some([user, group]) = maps {
        write(c"/proc/self/setgroups", "deny")?;
        write(c"/proc/self/uid_map", user)?;
        write(c"/proc/self/gid_map", group)?;
    }
    // The machine's new mounts, such as an automounter's, still come in. Ours do not go out.
    Ok(mount_change(c"/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?)
}

impl Step {
    fn take(&self) -> io::Result<()> {
        let (source, target) = (&*self.source, &*self.target);
        if self.is_on_link {
            // `mount` would follow the link. Where these newer calls are refused, the link stays.
            let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
            if let Ok(tree) = open_tree(CWD, source, flags) {
                move_mount(&tree, c"", CWD, target, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH).ok();
            }
            return Ok(());
        }
        if let Some(options) = self.overlay.as_deref()
            && mount(c"overlay", target, c"overlay", MountFlags::empty(), options).is_ok()
        {
            return Ok(());
        }
        mount_bind_recursive(source, target)?;
        Ok(self.read_only.map_or(Ok(()), |flags| mount_remount(target, flags, c""))?)
    }
}

#[derive(Default)]
struct Plan {
    steps: Vec<Step>,
    layers: PathBuf,
    /// By the original that each lies over.
    upper_layers: HashMap<PathBuf, PathBuf>,
    count: usize,
}

impl Plan {
    fn show(&mut self, Member { source, place }: &Member) -> Result<()> {
        if source.is_dir() {
            return self.overlay(source, place);
        }
        // A mounted link is still listed as a link, which `find -type f` would pass over. So the
        // folder, which holds nothing else, is covered by one with a plain file to mount on.
        let cover = self.new_folder()?;
        let point = cover.join(disk::name(place));
        File::create(&point)?;
        self.bind(source, &point, false)?;
        self.bind(&cover, place.parent().expect("a member is in its input's folder"), true)
    }

    fn cover(&mut self, guarded: &Guarded, workspace: &Path) -> Result<()> {
        let path = &guarded.path;
        let mut inside: Vec<(&Path, bool)> = Vec::new();
        inside.extend(guarded.attached.iter().map(|it| (&**it, false)));
        inside.extend(guarded.writable.iter().map(|it| (&**it, true)));
        inside.extend(workspace.starts_with(path).then_some((workspace, true)));
        inside.sort();
        // What is to show through the cover must be put on it while the original can be reached.
        let cover = if inside.is_empty() { path.clone() } else { self.new_folder()? };
        match &guarded.copy {
            Some(copy) => self.bind(copy, &cover, true)?,
            None if path.is_dir() => self.overlay(path, &cover)?,
            None => self.bind(path, &cover, false)?,
        }
        for &(source, is_writable) in &inside {
            let below = source.strip_prefix(path)?;
            if let Some(point) = guarded.copy.as_ref().map(|copy| copy.join(below)) {
                // A copy may have a link to the original there, which would now lead to itself.
                if point.is_symlink() {
                    fs::remove_file(&point)?;
                }
                fs::create_dir_all(point)?;
            }
            self.bind(source, &cover.join(below), is_writable)?;
        }
        if cover != *path {
            self.bind(&cover, path, true)?;
        }
        if let Some(place) = &guarded.place {
            self.steps.push(Step { is_on_link: !path.is_dir(), ..Step::bind(path, place, true)? });
        }
        // A copy holds files where the original has links.
        for target in guarded.linked.iter().filter(|_| guarded.copy.is_none()) {
            self.bind(target, target, false)?;
        }
        Ok(())
    }

    fn overlay(&mut self, source: &Path, target: &Path) -> Result<()> {
        let (upper, work) = (self.new_folder()?, self.new_folder()?);
        self.upper_layers.insert(source.into(), upper.clone());
        let layers = [("lower", source), ("upper", &upper), ("work", &work)];
        // Without `volatile`, the end of an overlay would sync the cache's whole file system.
        let mut options =
            Vec::from(if geteuid().is_root() { "volatile" } else { "volatile,userxattr" });
        for (layer, path) in layers {
            options.extend(format!(",{layer}dir=").bytes());
            for &byte in path.as_os_str().as_bytes() {
                options.extend(b",:\\".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
            }
        }
        self.steps.push(Step {
            overlay: Some(CString::new(options)?),
            ..Step::bind(source, target, false)?
        });
        Ok(())
    }

    fn bind(&mut self, source: &Path, target: &Path, is_writable: bool) -> Result<()> {
        self.steps.push(Step::bind(source, target, is_writable)?);
        Ok(())
    }

    fn new_folder(&mut self) -> io::Result<PathBuf> {
        self.count += 1;
        let folder = self.layers.join(self.count.to_string());
        fs::create_dir(&folder).map(|()| folder)
    }
}

impl Step {
    fn bind(source: &Path, target: &Path, is_writable: bool) -> Result<Self> {
        let read_only = (!is_writable).then(|| read_only_flags(source)).transpose()?;
        Ok(Self {
            source: text(source)?,
            target: text(target)?,
            overlay: None,
            read_only,
            is_on_link: false,
        })
    }
}

/// A user may not lift a restriction of the original mount, so each is repeated.
fn read_only_flags(path: &Path) -> io::Result<MountFlags> {
    let present = statvfs(path)?.f_flag;
    let restrictions = [
        (StatVfsMountFlags::NOSUID, MountFlags::NOSUID),
        (StatVfsMountFlags::NODEV, MountFlags::NODEV),
        (StatVfsMountFlags::NOEXEC, MountFlags::NOEXEC),
    ];
    let kept = restrictions.into_iter().filter(|(it, _)| present.contains(*it));
    Ok(kept.fold(MountFlags::BIND | MountFlags::RDONLY, |flags, (_, flag)| flags | flag))
}

fn text(path: &Path) -> Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}
