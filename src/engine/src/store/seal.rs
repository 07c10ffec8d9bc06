//! Makes a job's output stand on its own: no links, and the cache's mode and group.

use super::{Access, Given};
use crate::disk;
use anyhow::{Context, Result, ensure};
use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};
use walkdir::WalkDir;

/// Follows all the links in a path as the job would have, and says where that can be read.
pub type Locate<'a> = &'a dyn Fn(&Path) -> io::Result<PathBuf>;

/// `spare` is a free path outside `out`, on its file system.
pub(super) fn seal(
    out: &Path,
    spare: &Path,
    access: Access,
    given: &Given,
    locate: Locate,
) -> Result<()> {
    let stat = fs::symlink_metadata(out).ok().filter(fs::Metadata::is_dir);
    let mut pending = vec![(out.to_path_buf(), stat.context("the job removed or replaced $out")?)];
    while let Some((path, mut stat)) = pending.pop() {
        if stat.is_symlink() || stat.is_file() && stat.nlink() > 1 {
            let name = path.strip_prefix(out)?.display();
            materialize(&path, spare, locate)
                .with_context(|| format!("cannot copy the link `{name}` in $out"))?;
            stat = fs::symlink_metadata(&path)?;
        }
        conform(&path, &stat, access, given)?;
        if stat.is_dir() {
            for entry in fs::read_dir(&path)? {
                let entry = entry?;
                pending.push((entry.path(), entry.metadata()?));
            }
        }
    }
    Ok(())
}

/// Gives what a command has made below `folder` the cache's mode and group, as far as it can.
pub(super) fn share(folder: &Path, access: Access, given: &Given) {
    for entry in WalkDir::new(folder).follow_root_links(false).into_iter().flatten() {
        // What a link leads to is not the cache's.
        let ours = |stat: &fs::Metadata| stat.is_dir() || stat.is_file() && stat.nlink() == 1;
        if let Some(stat) = entry.metadata().ok().filter(ours) {
            conform(entry.path(), &stat, access, given).ok();
        }
    }
}

fn conform(path: &Path, stat: &fs::Metadata, access: Access, given: &Given) -> Result<()> {
    let mut mode =
        access.mode & if disk::is_executable(stat) || stat.is_dir() { 0o777 } else { 0o666 };
    let is_private = stat.is_file() && given.stays_private(path, stat, access);
    if is_private {
        mode &= stat.mode() | 0o700;
    }
    if stat.mode() & 0o777 != mode {
        fs::set_permissions(path, Permissions::from_mode(mode))?;
    }
    if stat.gid() != access.group && !is_private {
        // A user outside the cache's group cannot give files to it.
        std::os::unix::fs::chown(path, None, Some(access.group)).ok();
    }
    Ok(())
}

/// Replaces a link with a copy of what it leads to.
fn materialize(link: &Path, spare: &Path, locate: Locate) -> Result<()> {
    let around = locate(link.parent().expect("the link is in $out"))?;
    copy_through_links(link, spare, &mut vec![around], locate)?;
    fs::remove_file(link)?;
    Ok(fs::rename(spare, link)?)
}

/// `around` holds the folders that are being copied, which no link may lead back to.
fn copy_through_links(
    from: &Path,
    to: &Path,
    around: &mut Vec<PathBuf>,
    locate: Locate,
) -> Result<()> {
    let source = locate(from).ok().context("it leads to nothing")?;
    let stat = fs::metadata(&source)?;
    if !stat.is_dir() {
        ensure!(stat.is_file(), "it leads to neither a file nor a folder");
        return Ok(fs::copy(source, to).map(drop)?);
    }
    ensure!(!around.iter().any(|it| it.starts_with(&source)), "it leads to a folder around it");
    fs::create_dir(to)?;
    around.push(source.clone());
    for entry in fs::read_dir(&source)? {
        let entry = entry?;
        copy_through_links(&entry.path(), &to.join(entry.file_name()), around, locate)?;
    }
    around.pop();
    Ok(())
}
