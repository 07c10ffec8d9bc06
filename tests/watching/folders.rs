//! Listed folders in places where other programs come and go too.

use super::{job, stage};

#[test]
fn a_data_folder_counts_in_and_as_the_folder_for_temporary_files() {
    for folder in ["raw", "."] {
        let project = job(&format!(r#"cat "$TMPDIR"/{folder}/*.csv | xargs"#));
        let write =
            |name| format!(r#"cd "$TMPDIR"; mkdir -p raw; echo {name} > {folder}/{name}.csv"#);
        project.does(&write("a")).reruns("a");
        project.does(r#"mktemp; mktemp -d"#).is_cached("a");
        project.does(&write("b")).reruns("a b");
    }
}

#[test]
fn the_name_of_a_users_variable_hides_nothing() {
    for name in ["FEATURE_CACHE", "MY_SSL_DATA"] {
        let mut project = stage(&format!("env: [{name}],"), &format!(r#"cat "${name}"/* | xargs"#));
        project.set_env(name, project.outside.join("data").to_str().unwrap());
        project.does("echo a > ../data/a.csv").reruns("a");
        project.does("echo c > ../data/a.csv").reruns("c");
        project.does("echo b > ../data/b.txt").reruns("c b");
    }
}

#[test]
fn a_data_folder_in_a_cache_counts_until_it_is_emptied() {
    for (variable, command) in [
        ("XDG_CACHE_HOME", r#"cat "$data"/set/*.csv | xargs"#),
        ("KERAS_HOME", r#"ls "$data/set" | cut -c 1 | xargs"#),
    ] {
        let mut project = job(command);
        project.set_env(variable, project.outside.join("data").to_str().unwrap());
        project.does("mkdir ../data/set; echo a > ../data/set/a.csv").reruns("a");
        project.does("mkdir ../data/another").is_cached("a");
        project.does("echo b > ../data/set/b.csv").reruns("a b");
        project.does("rm ../data/set/a.csv").reruns("b");
        project.does("rm ../data/set/*").is_cached("b");
        project.does("rm -r ../data/set").is_cached("b");
    }
}

#[test]
fn a_folder_that_the_job_made_counts_by_what_others_put_there() {
    let project = job(r#"mkdir -p "$data/in"; cat "$data"/in/* || true"#);
    project.reruns("");
    project.does("rmdir ../data/in").is_cached("");
    let reason = project.does("mkdir ../data/in; echo a > ../data/in/a").reruns("a");
    assert_eq!(reason, "folder ../data/in has other entries");
}

#[test]
fn a_folder_counts_though_the_job_writes_a_file_of_the_same_kind_there() {
    let project = job(r#"cd "$data"; echo > summary.csv; echo *.csv"#);
    project.does("touch ../data/a.csv").reruns("a.csv summary.csv");
    project.does("touch ../data/b.csv").reruns("a.csv b.csv summary.csv");
}

#[test]
fn jobs_that_add_numbered_files_to_a_folder_that_they_list_do_not_rerun_each_other() {
    let command = r#"cd "$data"; cat base.npy > out$i.$RANDOM.npy; ls > /dev/null"#;
    let project = stage("matrix: {i: [1, 2]},", command).with("../data/base.npy", "");
    assert_eq!([(); 2].map(|()| project.run("-j 1").ran().len()), [2, 0]);
    assert_eq!(project.does("touch ../data/extra.npy").run("").ran().len(), 2);
}
