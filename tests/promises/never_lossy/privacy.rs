//! A private file stays private in the cache and the reports.

use super::*;

#[test]
fn a_private_file_is_no_wider_in_the_cache_or_the_reports_than_it_was() {
    let project = Project::new(
        r#"
stages:
  a: {files: [secret], run: 'cp secret "$out/copy"; ln -s "$PWD/secret" "$out/link"; gzip -c secret > packed; chmod 600 packed; mv packed "$out"; touch "$out/open"'}
  b: {inputs: {a: a}, publish: true, run: 'cp "$a"/* "$out"'}
"#,
    );
    let run = project
        .sh("echo key > secret; chmod 600 secret; umask 022; pipe run p.yaml --json")
        .exits(0);
    for folder in [run.path("a", ""), run.path("b", ""), project.root.join("reports/p")] {
        let mode = |name| fs::metadata(folder.join(name)).unwrap().mode() & 0o777;
        assert_eq!(["copy", "link", "packed", "open"].map(mode), [0o600, 0o600, 0o600, 0o644]);
    }
}

#[test]
fn under_a_private_umask_a_shared_cache_gets_all_but_the_copies_of_private_files() {
    let project = Project::new(
        r#"stages: {a: {files: [secret], run: 'cp secret "$out/copy"; wc secret > "$out/count"'}}"#,
    );
    let run = project
        .sh("mkdir -m 770 cache; umask 077; echo key > secret; pipe run p.yaml --json")
        .exits(0);
    let mode = |name| fs::metadata(run.path("a", name)).unwrap().mode() & 0o777;
    assert_eq!(["copy", "count"].map(mode), [0o600, 0o660]);
}
