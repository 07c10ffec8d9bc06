use super::Watcher;
use crate::watch::{Access, Observer};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

#[derive(Default)]
struct Log {
    accesses: Vec<(Access, PathBuf)>,
    missed: bool,
}

impl Observer for Log {
    fn observe(&mut self, access: Access, path: &Path, _: &dyn Fn() -> Option<PathBuf>) {
        self.accesses.push((access, path.into()));
    }

    fn miss(&mut self) {
        self.missed = true;
    }
}

fn run(watcher: &Watcher<Log>, shell: &str, script: &str, folder: &Path) -> Log {
    let mut command = Command::new(shell);
    command.args(["-ec", script]).current_dir(folder);
    assert!(watcher.spawn(command, Log::default()).unwrap().wait().unwrap().success(), "{script}");
    watcher.finish().unwrap()
}

#[test]
fn each_kind_of_access_is_reported_with_its_absolute_path() {
    let top = tempfile::tempdir().unwrap();
    let top = top.path().canonicalize().unwrap();
    let long = format!("{0}/{0}", "n".repeat(200));
    fs::create_dir_all(top.join("deep/er")).unwrap();
    fs::write(top.join("deep/file"), "").unwrap();
    std::os::unix::fs::symlink("deep/er", top.join("link")).unwrap();
    let watcher = Watcher::start().unwrap();
    for (script, access, path) in [
        ("cat ./deep//file", Access::Read, "deep/file"),
        ("cat link/../file", Access::Read, "deep/file"),
        ("cd deep/er; (cat ../file)", Access::Read, "deep/file"),
        ("grep -r x deep || true", Access::Read, "deep/file"),
        ("true <> deep/file", Access::Update, "deep/file"),
        ("true >> log", Access::Amend, "log"),
        ("./absent 2> /dev/null || true", Access::Run, "absent"),
        (&format!("[ ! -e {long} ]"), Access::Probe, &long),
        ("cd link", Access::Enter, "link"),
        ("true link/*", Access::List, "deep/er"),
        ("readlink link > /dev/null", Access::ReadLink, "link"),
        ("ln -s ../file deep/er/new", Access::LinkTo, "deep/file"),
        ("mkdir made", Access::MakeFolder, "made"),
        ("mv log moved", Access::Replace, "moved"),
        ("rm moved", Access::Write, "moved"),
    ] {
        let log = run(&watcher, "bash", script, &top);
        assert!(log.accesses.contains(&(access, top.join(path))), "{script}: {:?}", log.accesses);
        assert!(!log.missed, "{script}");
    }
}

#[test]
fn the_end_of_a_child_never_makes_a_shell_miss_a_file() {
    let probes = "[ -e / ]; ".repeat(20);
    let script = format!("i=0; while [ $i -lt 1500 ]; do i=$((i+1)); true & {probes} wait; done");
    run(&Watcher::start().unwrap(), "sh", &script, Path::new("/"));
}

#[test]
fn a_daemon_still_opens_files_after_its_watcher_has_gone() {
    let top = tempfile::tempdir().unwrap();
    let daemon = "(until [ -e go ]; do sleep 0.01; done; cat go > done.new; mv done.new done) &";
    run(&Watcher::start().unwrap(), "bash", &format!("{daemon} true"), top.path());
    fs::write(top.path().join("go.new"), "read").unwrap();
    fs::rename(top.path().join("go.new"), top.path().join("go")).unwrap();
    let done = (0..12_000).find_map(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        fs::read_to_string(top.path().join("done")).ok()
    });
    assert_eq!(done.as_deref(), Some("read"));
}
