//! Programs whose use of files is not what it seems.

use super::job;

#[test]
#[ignore = "needs make"]
fn a_source_counts_though_make_only_looked_at_its_times() {
    let project = job(r#"make -s -C "$data"; cat "$data/built""#)
        .with("../data/Makefile", "built: source\n\tcp source built\n");
    project
        .does("cd ../data; echo one > source; make; touch -t 200101010000 built source")
        .reruns("one");
    let reason = project.does("echo two > ../data/source").reruns("two");
    assert_eq!(reason, "file ../data/source changed");
}

#[test]
#[ignore = "needs python3"]
fn rows_in_the_write_ahead_log_of_a_database_count() {
    const SQL: &str = r#"
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
for row in database.execute(sys.argv[2]):
    print(*row, flush=True)
os._exit(0) if sys.argv[3:] else database.close()
"#;
    let project = job(r#"python3 "$data/../sql.py" "$data/db" 'select count(*) from t'"#)
        .with("../sql.py", SQL);
    let sql = |words: &str| project.does(&format!("python3 ../sql.py ../data/db {words}"));
    sql("'pragma journal_mode=wal'");
    sql("'create table t(a)'").reruns("0");
    let reason = sql("'insert into t values(1)' unclosed").reruns("1");
    assert_eq!(reason, "database ../data/db changed");
    // The job has moved that row into the database's own file, which must go on counting.
    sql("'insert into t values(2)'").reruns("2");
    sql("'select * from t' unclosed").is_cached("2");
}
