//! An Apptainer or Singularity container, from an image or a definition file.
//!
//! A watcher would take the container's paths for this machine's, so its jobs are not watched.
//! Instead they see nothing of this machine but what [`Needs`] lists.

use super::{Needs, Run, ingredients::Ingredients, isolation};
use crate::{disk, sources::Sources};
use anyhow::Result;
use pipe_api::Interrupted;
use std::{
    ffi::OsString,
    fs,
    os::unix::{
        ffi::{OsStrExt, OsStringExt},
        fs::symlink,
    },
    path::{Path, PathBuf},
};

pub fn is_definition(file: &Path) -> bool {
    file.extension().is_some_and(|it| it == "def")
}

pub fn find_tool() -> Result<PathBuf> {
    isolation::find_tool(&["apptainer", "singularity"])
}

/// The PATH of the tool, whose helpers may lie beside it in the caller's conda environment. The
/// container has a PATH of its own.
pub fn search_path(tool: &Path) -> Result<OsString> {
    isolation::search_path(tool.parent().expect("a program is in a folder"))
}

pub fn read(file: &Path, sources: &Sources, to: &mut Ingredients) -> Result<()> {
    if !is_definition(file) {
        return to.add_file(file, sources);
    }
    for path in local_sources(&to.add_text(file, sources)?) {
        let path = file.with_file_name(path);
        let files = sources.snapshot(&pipe_api::files::tidy(&path))?.files;
        let files = Vec::from_iter(files.into_iter().map(|(path, _)| path));
        to.add_group(&path.to_string_lossy(), &files, sources)?;
    }
    Ok(())
}

/// What a definition takes from this machine: a `localimage` to start from, and its `%files`.
fn local_sources(definition: &str) -> Vec<String> {
    let (mut paths, mut copies, mut is_local) = (Vec::new(), false, false);
    for line in definition.lines().map(str::trim) {
        let header = |name: &str| {
            line.split_once(':').filter(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1.trim())
        };
        if line.starts_with('%') {
            // `%files from STAGE` copies from an earlier stage of the same build.
            copies = line.split('#').next().is_some_and(|it| it.trim() == "%files");
        } else if let Some(agent) = header("bootstrap") {
            (copies, is_local) = (false, agent == "localimage");
        } else if let Some(image) = header("from").filter(|_| is_local) {
            paths.push(image.into());
            is_local = false;
        } else if copies {
            paths.extend(shlex::Shlex::new(line).next());
        }
    }
    paths
}

/// Leaves at `image` something that this machine can run: a link to the user's image, the image
/// of a definition, or, where images cannot be mounted, its files unpacked.
pub fn build(file: &Path, image: &Path, run: Run) -> Result<()> {
    let tool = find_tool()?;
    let path = search_path(&tool)?;
    let command = || {
        let mut command = isolation::tool_command(&tool);
        command.current_dir(file.parent().expect("a file is in a folder")).env("PATH", &path);
        command
    };
    if is_definition(file) {
        let mut build = command();
        // Apptainer does this by itself.
        let fakes_root = tool.ends_with("singularity") && !rustix::process::geteuid().is_root();
        build.arg("build").args(fakes_root.then_some("--fakeroot")).arg(image).arg(file);
        run(build)?;
    } else {
        symlink(file, image)?;
    }
    let try_out = || {
        let mut start = command();
        start.args(["exec", "--contain", "--pwd", "/"]).arg(image).args(["bash", "-c", ":"]);
        run(start)
    };
    match try_out() {
        Err(error) if !error.is::<Interrupted>() => {}
        ended => return ended,
    }
    let (mut unpack, unpacked) = (command(), image.with_file_name("unpacked"));
    unpack.args(["build", "--sandbox"]).arg(&unpacked).arg(fs::canonicalize(image)?);
    run(unpack)?;
    disk::remove(image)?;
    fs::rename(unpacked, image)?;
    let has_bash = ["bin", "usr/bin", "usr/local/bin"]
        .iter()
        .any(|folder| image.join(folder).join("bash").symlink_metadata().is_ok());
    let explain = |error: anyhow::Error| match has_bash {
        true => error,
        false => error.context("the image has no bash, which runs the commands"),
    };
    try_out().map_err(explain)
}

/// The arguments of the tool that come before the program to start in `image`.
pub fn arguments(image: &Path, needs: &Needs) -> Vec<OsString> {
    let mut arguments = Vec::from(["--silent", "exec", "--contain"].map(OsString::from));
    arguments.extend(needs.temporary.into_iter().flat_map(|it| ["--workdir".into(), it.into()]));
    arguments.extend(["--pwd".into(), needs.folder.into()]);
    arguments.extend(needs.has_gpus.then(|| "--nv".into()));
    // Sorted, so that a folder is mounted before what lies in it.
    let readable = needs.readable.iter().map(|path| (path, true));
    let mut mounts = Vec::from_iter(needs.writable.iter().map(|it| (it, false)).chain(readable));
    mounts.sort();
    mounts.dedup_by_key(|(path, _)| *path);
    for (path, is_read_only) in mounts {
        arguments.extend(["--mount".into(), mount(path, is_read_only)]);
    }
    arguments.push(image.into());
    arguments
}

/// Unlike `--bind`, `--mount` takes a line of CSV, and so any path.
fn mount(path: &Path, is_read_only: bool) -> OsString {
    let with_path = |name: &str| [name.as_bytes(), path.as_os_str().as_bytes()].concat();
    let mut fields = vec![b"type=bind".to_vec(), with_path("source="), with_path("destination=")];
    fields.extend(is_read_only.then(|| b"ro".to_vec()));
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(fields).expect("it writes to memory");
    let mut line = writer.into_inner().expect("it writes to memory");
    line.pop();
    OsString::from_vec(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_definition_depends_on_its_base_image_and_the_files_that_it_copies() {
        let definition = "Bootstrap: localimage\nFrom: base.sif\nStage: one\n\
            %files # ours\n  # a comment\n  a.txt /opt\n\n  \"b c\"\n%post\n  from: x\n  make\n\
            Bootstrap: docker\nFrom: debian\n%files from one\n  /opt/a.txt\n";
        assert_eq!(local_sources(definition), ["base.sif", "a.txt", "b c"]);
    }
}
