//! Against MinIO. Each test has a server of its own, which `minio.sh` starts on loopback.

use super::*;
use crate::project::{NOTHING, PIPE, until};
use std::{
    io::{self, Read},
    net::{TcpListener, TcpStream},
    os::unix::process::CommandExt,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread,
};

const REMOTE: &str = "s3://lab/our cache";
/// Its one file takes three requests.
const BIG: &str = "stages: {big: {run: 'head -c 40000000 /dev/urandom > \"$out/x\"'}}";

struct Server(tempfile::TempDir);

impl Server {
    fn start() -> Self {
        let server = Self(tempfile::tempdir().unwrap());
        assert!(server.control("start"));
        server
    }

    fn control(&self, verb: &str) -> bool {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/remote/minio.sh");
        Command::new(script).arg(verb).arg(self.0.path()).status().is_ok_and(|it| it.success())
    }

    fn variables(&self) -> BTreeMap<String, String> {
        let text = fs::read_to_string(self.0.path().join("env")).unwrap();
        text.lines()
            .flat_map(|it| it.split_once('='))
            .map(|it| (it.0.into(), it.1.into()))
            .collect()
    }

    fn project(&self, yaml: &str) -> Project {
        let mut project = Project::new(yaml).with("site.yaml", &format!("remote: {REMOTE}"));
        self.variables().iter().for_each(|(name, value)| project.set_env(name, value));
        for name in ["AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"] {
            project.set_env(name, "");
        }
        project
    }

    /// A way to the server that stalls once a connection has carried a MiB to it. Gives its URL,
    /// and how many connections have stalled.
    fn bottleneck(&self) -> (String, Arc<AtomicU64>) {
        const MOST: u64 = 1 << 20;
        let (listener, stalled) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicU64::new(0)));
        let ends = (format!("http://{}", listener.local_addr().unwrap()), stalled.clone());
        let address = self.variables()["AWS_ENDPOINT_URL"].replace("http://", "");
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let ends = Arc::new((client, TcpStream::connect(&address).unwrap()));
                let (back, stalled) = (ends.clone(), stalled.clone());
                thread::spawn(move || io::copy(&mut &back.1, &mut &back.0));
                thread::spawn(move || {
                    let sent = io::copy(&mut (&ends.0).take(MOST), &mut &ends.1);
                    stalled.fetch_add(sent.is_ok_and(|it| it == MOST).into(), Ordering::Relaxed);
                });
            }
        });
        ends
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.control("stop");
    }
}

#[test]
#[ignore = "needs minio, and root to act as another user"]
fn a_clone_of_another_user_runs_no_job_of_the_quick_ablation() {
    const ABLATION: &str = "pipelines/ablation.yaml --profile quick";
    const NOBODY: u32 = 65_534;
    let server = Server::start();
    let (first, clone) = (server.project(""), server.project(""));
    first.sh(&format!("pipe init && pipe run {ABLATION} && pipe cache push {ABLATION}")).exits(0);

    // This user has the credentials in a profile, and none in the environment.
    let prepare = format!(
        r#"mkdir .aws
        printf '[lab]\naws_access_key_id = %s\naws_secret_access_key = %s\n' \
          $AWS_ACCESS_KEY_ID $AWS_SECRET_ACCESS_KEY > .aws/credentials
        printf '[profile lab]\nendpoint_url = %s\n' $AWS_ENDPOINT_URL > .aws/config
        cp '{PIPE}' pipe; chown -R {NOBODY}:{NOBODY} .."#
    );
    clone.sh(&prepare).exits(0);
    let mut command = clone.bash(&format!(
        "unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY; export HOME=$PWD AWS_PROFILE=lab
         ./pipe init > /dev/null && ./pipe run {ABLATION} --json"
    ));
    let output = command.uid(NOBODY).gid(NOBODY).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    let run = Output { code: output.status.code(), stdout, stderr }.exits(0);
    assert_eq!(run.ran(), NOTHING);
    assert_eq!(run.with_status("cached").len(), run.jobs().len());
    let report = "reports/ablation@quick/index.html";
    assert!(clone.read(report) == first.read(report));
    assert!(!tree(&clone.root.join("cache")).keys().any(|path| path.ends_with("signals.npy")));
    fs::remove_dir_all(clone.root.join(".aws")).unwrap();
    assert!(!holds(&first, "-of-the-test") && !holds(&clone, "-of-the-test"));
}

#[test]
#[ignore = "needs minio"]
fn a_corrupt_object_is_named_and_its_job_runs() {
    let server = Server::start();
    let first = server.project(BIG);
    let file = first.run("").path("big", "x");
    let hash = pipe_engine::Digest::of(fs::read(&file).unwrap()).to_string();
    let object = format!("lab/our%20cache/v1/files/{}/{hash}", &hash[..2]);
    for (size, words) in [(40_000_000, "does not match its hash"), (1000, "another size")] {
        push(&first, "").exits(0);
        let overwrite = format!(
            "head -c {size} /dev/zero > junk
             curl --fail --silent --upload-file junk --aws-sigv4 aws:amz:$AWS_REGION:s3 \
               --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' \
               --user $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY $AWS_ENDPOINT_URL/{object}"
        );
        first.sh(&overwrite).exits(0);
        let clone = server.project(BIG);
        assert_eq!(clone.run("").says(&hash).says(words).ran(), ["big"]);
        clone.sh("pipe cache verify").exits(0);
    }
}

#[test]
#[ignore = "needs minio"]
fn a_push_that_is_killed_midway_leaves_nothing_that_looks_whole() {
    let server = Server::start();
    let (first, clone) = (server.project(BIG), server.project(BIG));
    let file = first.run("").path("big", "x");
    for is_killed in [true, false] {
        let (url, stalled) = server.bottleneck();
        let pushing = first.start(&format!("AWS_ENDPOINT_URL={url} exec pipe cache push p.yaml"));
        until(|| stalled.load(Ordering::Relaxed) > 0);
        if is_killed {
            pushing.kill();
        } else {
            pushing.signal(rustix::process::Signal::INT);
            pushing.finish().exits(130);
        }
        let plan = clone.plan("");
        assert_eq!((plan.reason("big"), &*plan.stderr), ("no earlier result".into(), ""));
    }
    push(&first, "").exits(0);
    assert!(fs::read(clone.run("").path("big", "x")).unwrap() == fs::read(file).unwrap());
}

#[test]
#[ignore = "needs minio"]
fn two_pushes_at_once_leave_each_result_whole() {
    // The same keys, with other bytes, and one large file that both have.
    let yaml = r#"
stages:
  same: {run: 'head -c 40000000 /dev/zero > "$out/x"'}
  noise:
    matrix: {n: !range 40}
    run: echo $n; head -c 30000 /dev/urandom | tee "$out/a" | tac > "$out/b"
"#;
    let server = Server::start();
    let both = [(); 2].map(|()| server.project(yaml));
    let runs = both.each_ref().map(|it| it.run("--no-remote"));
    for pushing in both.each_ref().map(|it| it.start("pipe cache push p.yaml")) {
        pushing.finish().exits(0);
    }
    let clone = server.project(yaml);
    assert_eq!(pull(&clone, "").exits(0).json()["lacking"], 0);
    let pulled = clone.run("--no-remote");
    assert_eq!(pulled.ran(), NOTHING);
    for job in pulled.jobs().keys() {
        let files = tree(&pulled.path(job, ""));
        assert!(runs.iter().any(|run| tree(&run.path(job, "")) == files), "{job}");
    }
}

#[test]
#[ignore = "needs minio"]
fn when_the_server_goes_away_it_is_named_and_the_run_goes_on() {
    let gate = "  gate:\n    run: test $title = one || hold gate; echo $title > \"$out/x\"\n";
    let yaml = CHAIN.replace("{model: model}", "{model: model, gate: gate}") + gate;
    let server = Server::start();
    let (first, clone) = (server.project(&yaml), server.project(&yaml));
    first.run("");
    push(&first, "").exits(0);

    let running = clone.spawn("--set title=two");
    clone.await_marks("gate", 1);
    assert!(server.control("stop"));
    clone.release("gate");
    let run = running.finish().exits(0).says(&format!("cannot use the remote {REMOTE}"));
    assert_eq!(run.ran(), ["data", "gate", "model", "report"]);
    assert_eq!(run.stderr.matches("warning").count(), 1);
    assert_eq!(run.read("report", "report.txt"), "two\n20000\n");
    push(&clone, "--set title=two").exits(1).says("cannot use the remote");

    assert!(server.control("start"));
    push(&clone, "--set title=two").exits(0);
    assert_eq!(server.project(&yaml).run("--set title=two").ran(), NOTHING);
}

#[test]
#[ignore = "needs minio"]
fn a_wrong_bucket_or_secret_is_named() {
    let server = Server::start();
    let mut project = server.project(CHAIN);
    pull(&project, "--remote s3://typo").exits(1).says("NoSuchBucket");
    project.set_env("AWS_SECRET_ACCESS_KEY", "not-the-secret");
    pull(&project, "").exits(1).says("403 Forbidden: SignatureDoesNotMatch");
}
