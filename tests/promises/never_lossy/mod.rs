//! Each test of a command that writes to what it reads runs under every [protection](PROTECTIONS).
//! A system that lacks one falls back on the next, so only the ignored tests say which was used.

mod edits;
mod failures;
mod guards;
mod machines;
mod originals;
mod privacy;

use crate::project::{NOTHING, Project, append, tree};
use std::{fs, os::unix::fs::MetadataExt, path::Path};

const PROTECTIONS: [&str; 3] = ["mounts", "landlock", "copies"];

/// Makes `big` in the working directory: more than is ever copied without need, but all a hole.
const MAKE_BIG: &str = "dd if=/dev/null of=big bs=1048576 seek=257 2> /dev/null";

/// Tries each usual way to destroy the files in `$1`, and succeeds whatever comes of that.
const VANDAL: &str = r#"
cat "$1/a.csv" > "$out/read"
echo more >> "$1/a.csv"
chmod +x "$1/a.csv"
echo new > "$1/new.csv"
sed -i.old s/b/x/ "$1/b.csv"
gzip "$1/c.csv"
: > "$1/deep/d.csv"
: > "$1/linked.csv"
mv "$1"/?.csv "$out"
rm -rf "$1"/deep "$1"/big
rm -rf "$1"
true
"#;

/// Makes the files that [`VANDAL`] expects, in the working directory.
const MAKE_FILES: &str = "mkdir deep; for it in a b c deep/d; do echo $it > $it.csv; done";

fn vandalized(yaml: &str, protection: &str) -> Project {
    let mut project = Project::new(yaml).with("vandal.sh", VANDAL);
    project.set_env("PIPE_PROTECTION", protection);
    project
}

/// Each file's path and mode, with a small one's content.
fn state(folder: &Path) -> Vec<(String, u32, u64, Vec<u8>)> {
    let all = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let describe = |entry: walkdir::DirEntry| {
        let stat = entry.metadata().unwrap();
        let content = if stat.len() < 1000 { fs::read(entry.path()).unwrap() } else { Vec::new() };
        (entry.path().display().to_string(), stat.mode(), stat.len(), content)
    };
    all.map(Result::unwrap).filter(|it| it.file_type().is_file()).map(describe).collect()
}

/// Runs a script as the user `daemon` or as root, with a `pipe` that both can reach.
fn as_user(project: &Project, user: &str, script: &str) -> crate::project::Output {
    project.write("script.sh", script);
    let tools = env!("CARGO_MANIFEST_DIR");
    project.sh(&format!(
        r#"mkdir -p ../bin; cp -n "$(which pipe)" "{tools}"/tests/bin/* ../bin; chown -R {user}: ..
        exec setpriv --reuid {user} --regid {user} --clear-groups \
          env PATH="$PWD/../bin:/usr/bin:/bin" bash -eu script.sh"#
    ))
}
