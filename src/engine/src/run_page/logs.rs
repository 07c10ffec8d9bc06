//! Finds and reads the training logs in a running job's output, with a bounded amount of work.

use crate::disk;
use pipe_measures::log::{Log, MAYBE, NAMES};
use std::{fs::File, os::unix::fs::FileExt, path::Path};

/// The most bytes that are read of one log.
const MOST_BYTES: u64 = 256 << 10;
/// The most logs that are read of one job.
const MOST_LOGS: usize = 2;
/// How many files and folders are looked at, and how deep, to find logs in folders of the output.
const MOST_ENTRIES: usize = 500;
const DEPTH: usize = 5;

/// Each log with its path in `out`. One that cannot be read yet is left out.
pub fn find(out: &Path) -> Vec<(String, Log)> {
    let names = || NAMES.into_iter().chain([MAYBE]);
    let entries = walkdir::WalkDir::new(out).min_depth(1).max_depth(DEPTH).into_iter();
    let entries = entries.take(MOST_ENTRIES).flatten().filter(|entry| entry.depth() > 1);
    let nested = entries.map(|entry| entry.into_path());
    let paths = names().map(|name| out.join(name)).chain(nested);
    let paths = paths.filter(|path| {
        names().any(|name| name == disk::name(path))
            && path.symlink_metadata().is_ok_and(|stat| stat.is_file())
    });
    let logs = paths.take(MOST_LOGS).filter_map(|path| {
        let log = read(&path).filter(|log| log.time.is_some() || disk::name(&path) != MAYBE)?;
        Some((path.strip_prefix(out).ok()?.display().to_string(), log))
    });
    logs.collect()
}

fn read(path: &Path) -> Option<Log> {
    let file = File::open(path).ok()?;
    let size = file.metadata().ok()?.len();
    if path.extension().is_some_and(|it| it == "json") {
        return (size <= MOST_BYTES).then(|| Log::read(path).ok())?;
    }
    // The job may be in the middle of writing the last line.
    let whole_lines = |start: u64, length: u64| {
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(&mut bytes, start).ok()?;
        bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n')? + 1);
        Some(bytes)
    };
    if size <= MOST_BYTES {
        return Log::parse(&whole_lines(0, size)?).ok();
    }
    // A long log is sampled in evenly spaced windows, of which the last is at its end.
    let first_line = |bytes: &[u8]| bytes.iter().position(|&it| it == b'\n').map_or(0, |at| at + 1);
    let header = first_line(&whole_lines(0, MOST_BYTES / 16)?) as u64;
    let window = (8 * header).max(1024);
    let (mut text, windows) = (whole_lines(0, window)?, MOST_BYTES / window);
    for index in 1..windows {
        let lines = whole_lines((size - window) * index / (windows - 1), window);
        text.extend(lines.iter().flat_map(|lines| &lines[first_line(lines)..]));
    }
    let mut log = Log::parse(&text).ok()?;
    log.time.get_or_insert_with(|| "sampled row".into());
    Some(log)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_log_is_sampled_from_its_first_row_to_its_last_whole_one() {
        let out = tempfile::tempdir().unwrap();
        let rows = String::from_iter((0..200_000).map(|step| format!("{step},{}\n", 2 * step)));
        std::fs::write(out.path().join("losses.csv"), format!("step,loss\n{rows}200000,4"))
            .unwrap();
        let points = &find(out.path())[0].1.curves["loss"];
        assert!(points.len() < 30_000 && points.iter().all(|(step, loss)| *loss == 2.0 * step));
        assert_eq!((points[0].0, points[points.len() - 1].0), (0.0, 199_999.0));
    }
}
