//! The file that `condor_submit` is given.

use crate::project::Project;

/// Holds all that has a meaning in the items of a `queue` statement.
const CACHE: &str = "a, b  $(Process) #) \"c";

/// A project with the file `submitted`, for a job that states its needs and one that does not.
fn submit() -> Project {
    let pipeline = "stages: {plain: {run: 'true'}, big: {cores: 4, memory: 1GiB, run: ':'}}";
    // It says that it did not connect, so that the tickets' folders stay.
    let script = "#!/usr/bin/env bash\ncat > submitted; echo Failed to connect; exit 1\n";
    let project = Project::new(pipeline)
        .with("site.yaml", "directives: ['request_memory = $(Request_Memory) + 1024', 'request_disk = 9']\npoll: 1s\noutage: 1s\n")
        .with("condor/condor_submit", script)
        .with("condor/condor_q", "#!/usr/bin/env bash\necho Failed to connect; exit 1\n")
        .with("condor/condor_rm", "");
    project.sh("chmod +x condor/*").exits(0);
    let run = format!("pipe run p.yaml -k --executor htcondor --cache '{CACHE}'");
    project.sh(&format!("PATH=$PWD/condor:$PATH {run}")).exits(1);
    project
}

#[test]
fn one_queue_statement_lists_all_the_jobs() {
    let text = submit().read("submitted");
    let [_, statement] = text.split("\nqueue").collect::<Vec<_>>()[..] else { panic!("{text}") };
    assert_eq!(statement.matches("/a, b  $(DOLLAR)(Process) #) \"c/").count(), 2, "{text}");
    assert!(
        statement.contains(",4,1024,") && text.contains("site_memory = 2048 + 1024\n"),
        "{text}"
    );
}

/// `CONDOR_SUBMIT` may name the program of another release.
#[test]
#[ignore = "needs HTCondor in CONDOR_RELEASE"]
fn condor_submit_reads_each_jobs_own_values_with_no_warning() {
    let release = std::env::var("CONDOR_RELEASE").unwrap_or("/usr".into());
    let program = std::env::var("CONDOR_SUBMIT").unwrap_or(format!("{release}/bin/condor_submit"));
    let project = submit()
        .with("config", "SUBMIT_PREVENT_MULTI_QUEUE = true\nNETWORK_INTERFACE = 127.0.0.1\n");
    let output = project.sh(&format!(
        "CONDOR_CONFIG=$PWD/config timeout 60 setpriv --reuid daemon --regid daemon --clear-groups \
         '{program}' -disable -dry-run - - < submitted"
    ));
    let output = output.exits(0);
    let (ads, stderr) = (&output.stdout, &output.stderr);
    assert!(stderr.is_empty() && !ads.contains("WARNING"), "{output:?}");
    for line in
        ["RequestCpus=1", "RequestMemory=2048 + 1024", "RequestCpus=4", "RequestMemory=1024"]
    {
        assert!(ads.lines().any(|it| it == line), "{line} is not in {ads}");
    }
    let is_folder =
        |line: &&str| line.starts_with("Iwd=") && line.contains(&CACHE.replace('"', "\\\""));
    assert_eq!(ads.lines().filter(is_folder).count(), 2, "{ads}");
}
