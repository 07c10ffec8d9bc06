//! A page that ends in its own hash.
//!
//! Any later run can tell from the file alone that nobody has edited it. So a page can be rewritten
//! each second with no record beside it, and a run can be killed at any moment.

use crate::Digest;
use std::{fs, path::Path};

const MARK: &str = "\n<!-- as pipe wrote it: ";
/// A larger file is no page of ours, and is not read.
const MOST_BYTES: u64 = 64 << 20;

pub fn seal(page: &str) -> String {
    format!("{page}{MARK}{} -->\n", Digest::of(page))
}

pub fn is_intact(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|stat| stat.is_file() && stat.len() <= MOST_BYTES)
        && fs::read_to_string(path)
            .is_ok_and(|text| text.rsplit_once(MARK).is_some_and(|(page, _)| seal(page) == text))
}
