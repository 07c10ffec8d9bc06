//! What must not reach the remote, the cache or the screen.

use super::*;
use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::mpsc::{Receiver, channel},
};

const SECRET: &str = "hunter2-hunter2";

fn is_on(shared: &Shared, text: &str) -> bool {
    shared.objects().values().any(|bytes| String::from_utf8_lossy(bytes).contains(text))
}

#[test]
fn no_value_of_a_variable_is_pushed() {
    let yaml = r#"
stages:
  download:
    env: [TOKEN]
    run: echo $TOKEN; echo data > "$out/x"
  track:
    inputs: {download: download}
    pass_env: [TRACKER_*]
    run: echo "signed in with $TRACKER_KEY"; cp "$download/x" "$out"
"#;
    let shared = Shared::new();
    let [first, clone] = [(); 2].map(|()| {
        let mut project = shared.project(yaml);
        project.set_env("TOKEN", SECRET);
        project.set_env("TRACKER_KEY", "another-secret");
        project
    });
    first.run("");
    push(&first, "").exits(0).says("download stays on this machine");
    assert!(!is_on(&shared, SECRET) && !is_on(&shared, "another-secret"));
    assert!(!is_on(&shared, &first.read("cache/v1/salt")) && !is_on(&shared, "TOKEN"));
    assert_eq!(clone.run("").ran(), ["download"]);
    assert!(clone.sh("pipe log p.yaml track").stdout.contains("this log was not pushed"));
}

#[test]
fn no_password_in_a_url_is_pushed_with_a_log() {
    let yaml = r#"stages: {a: {run: 'echo "a@b $https_proxy, ftp://c/d@e $https_proxy"; touch "$out/x"'}}"#;
    let shared = Shared::new();
    let first = shared.project(yaml);
    first.sh(&format!("https_proxy=http://u:p@{SECRET}@127.0.0.1:1 pipe run p.yaml")).exits(0);
    push(&first, "").exits(0);
    assert!(!is_on(&shared, SECRET));
    let log = shared.project(yaml).sh("pipe log p.yaml a").exits(0).stdout;
    assert_eq!(log, "a@b http://127.0.0.1:1, ftp://c/d@e http://127.0.0.1:1\n");
}

#[test]
fn a_private_result_is_not_pushed() {
    let shared = Shared::new();
    let project = shared
        .project("stages: {a: {files: [key], run: 'cp -p key \"$out\"'}}")
        .with("key", SECRET);
    project.sh("umask 022; chmod 600 key; pipe run p.yaml").exits(0);
    push(&project, "").exits(0).says("a stays on this machine: it has a private file");
    assert!(shared.objects().is_empty());
}

#[test]
fn a_url_with_a_password_is_refused_and_not_repeated() {
    let project = Project::new(CHAIN);
    let url = format!("s3://me:{SECRET}@bucket/x");
    let by_option = project.sh(&format!("pipe run p.yaml --json --remote {url}"));
    project.write("site.yaml", &format!("remote: {url}"));
    for output in [by_option, project.sh("pipe run p.yaml --json")] {
        let output = output.exits(2).says("no user, password or query");
        assert!(!(output.stdout + &output.stderr).contains(SECRET));
    }
}

/// A server that answers each request with this status, and quotes the request as S3 does. Gives
/// its URL, and the requests.
fn quoting_server(status: &'static str) -> (String, Receiver<String>) {
    let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
            let body = format!("<Error><Code>Refused</Code><Request>{request}</Request></Error>");
            let head =
                format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}", body.len());
            sender.send(request).unwrap();
            write!(&stream, "{head}\r\n\r\n{body}").ok();
        }
    });
    (url, requests)
}

#[test]
fn each_cloud_is_sent_its_credentials_and_a_refusal_shows_none() {
    let aws = "AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=key AWS_SESSION_TOKEN";
    let azure = "AZURE_STORAGE_ACCOUNT_NAME=me AZURE_STORAGE_SAS_KEY=sig";
    for (scheme, endpoint, credential, status, tries) in [
        ("s3", "AWS_ENDPOINT_URL", aws, "403 Forbidden", 1),
        ("s3", "AWS_ENDPOINT_URL", aws, "503 Service Unavailable", 5),
        ("gs", "GOOGLE_BASE_URL", "GOOGLE_BEARER_TOKEN", "401 Unauthorized", 1),
        ("az", "AZURE_STORAGE_ENDPOINT", azure, "403 Forbidden", 1),
    ] {
        let (project, (url, requests)) = (Project::new(CHAIN), quoting_server(status));
        let variables =
            format!(r#"PATH="$PATH" HOME="$PWD" {endpoint}={url} {credential}={SECRET}"#);
        let run = project
            .sh(&format!("env -i {variables} pipe run p.yaml --json --remote {scheme}://lab/x"));
        let warning = format!(
            "cannot use the remote {scheme}://lab/x: the server answered {status}: Refused"
        );
        let run = run.exits(0).says(&warning);
        assert_eq!(run.ran().len(), 3);
        let requests = Vec::from_iter(requests.try_iter());
        assert_eq!(requests.len(), tries);
        assert!(requests[0].starts_with("GET /lab/x") && requests[0].contains(SECRET));
        assert!(!(run.stdout + &run.stderr).contains(SECRET) && !holds(&project, SECRET));
    }
}
