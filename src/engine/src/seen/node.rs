//! Makes the record of a job on a cluster's node one that the submitting machine can check.
//!
//! A node may have its own disks, and the site's `setup` may give it another `PATH`. Where its
//! answer differs from ours for such a reason, ours is recorded in its place: the result then
//! holds until the same question gets another answer here.

use super::{
    asking::{Asker, has_changed_since},
    record::{Answer, Question, Record},
    spelling::{Place, Spelling},
    variables::{Spelt, Variables},
};
use crate::{Digest, disk, sources::Sources};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The run that sent a job. Another run, with other variables, may collect it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sender {
    /// Seconds since 1970.
    time: f64,
    variables: Spelt,
    setup: Digest,
}

impl Sender {
    pub fn now(sources: &Sources, secrets: &[String], setup: &str, is_isolated: bool) -> Self {
        let variables = Variables::of_job(is_isolated);
        let spelling = Spelling::new(&sources.root, secrets, &variables);
        Self {
            time: disk::now(),
            variables: variables.spell_all(&spelling),
            setup: Digest::of(setup),
        }
    }
}

/// `lag` is how long a node may go on seeing a shared file as it was.
pub fn adopt(mut record: Record, sender: &Sender, sources: &Sources, lag: Duration) -> Record {
    let variables = Variables::read(&sender.variables, &sources.root);
    let spelling = Spelling::new(&sources.root, &record.concealed, &variables);
    let asker = Asker::new(spelling, &variables, sources);
    let is_recent = |place: &Place| {
        let since = sender.time - lag.as_secs_f64();
        asker.path(place).is_some_and(|path| has_changed_since(&path, since))
    };
    let finds_software = |(question, answer): &(Question, Answer)| {
        question.place().is_none() && !matches!(answer, Answer::System | Answer::Absent)
    };
    let depends_on_setup = record.facts.iter().any(finds_software);

    record.root = asker.spelling.absolute_root();
    for (question, theirs) in &mut record.facts {
        let ours = asker.answer(question);
        // If the difference may come of an edit, the node's answer stays, and the job will rerun.
        let may_be_edited = match (&*question, &ours) {
            _ if ours == *theirs => false,
            (Question::Variable(_), _) => false,
            (Question::Packages, _) => super::unwatched::folders(&variables, &sources.root)
                .iter()
                .any(|folder| has_changed_since(folder, sender.time)),
            (Question::Link(place), _) => is_recent(place),
            (_, Answer::Places(found)) => found.iter().any(is_recent),
            _ => question.place().is_some_and(is_recent),
        };
        if !may_be_edited && *theirs != Answer::Unsettled {
            *theirs = ours;
        }
    }
    if depends_on_setup {
        record.facts.push((Question::Setup, Answer::Hash(sender.setup)));
    }
    record.sort();
    record
}
