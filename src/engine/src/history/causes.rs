//! Why jobs had other keys in one run than in another, beyond a change of params.

use super::{Change, History, diff::changes};
use crate::{
    Digest,
    key::{Field, Kind},
    words::arrow,
};
use serde_json::Value;
use std::collections::BTreeMap;

impl History {
    /// What differs between two keys of one job, such as `file fit.py changed`. A changed input is
    /// left out, since its cause is in a job upstream. Empty if a key has left the cache.
    pub(super) fn causes(&self, keys: [Digest; 2], params: &[Change<Value>]) -> Vec<String> {
        let fields = |key| {
            let fields = self.store.details(key)?.fields.into_iter();
            Some(BTreeMap::from_iter(fields.map(|Field(kind, name, text)| ((kind, name), text))))
        };
        let [Some(old), Some(new)] = keys.map(fields) else { return Vec::new() };
        let mut causes = Vec::new();
        for ((kind, name), old, new) in changes(&old, &new, String::eq) {
            let (old, new) = (old.map(String::as_str), new.map(String::as_str));
            match kind {
                Kind::Input => {}
                Kind::Setting if params.iter().any(|it| it.explains(name, old, new)) => {}
                Kind::Setting => causes.push(format!("{name}: {}", arrow(old, new))),
                Kind::Uses => causes.push(format!("uses: {}", arrow(old, new))),
                Kind::Code => causes.push(sentence("the built-in's code", old, new)),
                Kind::Command => causes.push(sentence("the command", old, new)),
                Kind::Environment => {
                    causes.push(sentence(&format!("the environment's {name}"), old, new))
                }
                Kind::Env => causes.push(sentence(&format!("env {name}"), old, new)),
                Kind::Tool => causes.push(format!("tool `{name}`: {}", arrow(old, new))),
                Kind::Script | Kind::File => causes.extend(self.changed_files(name, old, new)),
            }
        }
        causes
    }

    /// For a declared folder, the files in it where they are known.
    fn changed_files(&self, declared: &str, old: Option<&str>, new: Option<&str>) -> Vec<String> {
        let mut files = Vec::new();
        if let [Some(old), Some(new)] = [old, new].map(|hash| self.listing(hash?)) {
            let each = |(file, old, new)| sentence(&format!("file {declared}/{file}"), old, new);
            files.extend(changes(&old, &new, String::eq).map(each));
        }
        if files.is_empty() { vec![sentence(&format!("file {declared}"), old, new)] } else { files }
    }
}

fn sentence<T>(subject: &str, old: Option<T>, new: Option<T>) -> String {
    match (old, new) {
        (None, _) => format!("{subject} was added"),
        (_, None) => format!("{subject} was removed"),
        _ => format!("{subject} changed"),
    }
}
