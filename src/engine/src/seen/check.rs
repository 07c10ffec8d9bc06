//! Whether a stored record still holds, and what has changed if it does not.

use super::{
    asking::Asker,
    explain::{self, Change},
    python,
    record::{Answer, Fact, Question, Record},
    spelling::{Place, Spelling},
    unwatched,
    variables::Variables,
};
use crate::{
    Digest,
    sources::Sources,
    store::{Entry, Store},
};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

const DAMAGED: &str = "the record of what it used is damaged";

/// Checks each record once, however many results share it.
pub struct Checker<'a> {
    store: &'a Store,
    sources: &'a Sources,
    setup: Option<Digest>,
    verdicts: Mutex<HashMap<Digest, Arc<Verdict>>>,
}

#[derive(Default)]
struct Verdict {
    holds: OnceLock<bool>,
    reasons: OnceLock<Vec<String>>,
}

impl<'a> Checker<'a> {
    /// `setup` is the site's, where jobs go to a cluster.
    pub fn new(store: &'a Store, sources: &'a Sources, setup: Option<&str>) -> Self {
        Self { store, sources, setup: setup.map(Digest::of), verdicts: Mutex::default() }
    }

    /// Makes the checks to come see the machine as it is by then.
    pub fn forget(&mut self) {
        self.verdicts.get_mut().unwrap_or_else(PoisonError::into_inner).clear();
    }

    fn verdict(&self, part: Digest) -> Arc<Verdict> {
        let mut verdicts = self.verdicts.lock().unwrap_or_else(PoisonError::into_inner);
        verdicts.entry(part).or_default().clone()
    }

    pub fn holds(&self, entry: &Entry) -> bool {
        entry.seen.iter().all(|&part| {
            let check = || self.still_holds(Record::load(self.store, &[part]));
            *self.verdict(part).holds.get_or_init(check)
        })
    }

    /// Checks a record that may not be in the cache, by its name and its content. Gives what has
    /// changed, unless it holds.
    pub fn objections(&self, part: Digest, bytes: &[u8]) -> Option<Vec<String>> {
        let (verdict, load) = (self.verdict(part), || serde_json::from_slice::<Record>(bytes).ok());
        let holds = *verdict.holds.get_or_init(|| self.still_holds(load()));
        (!holds).then(|| verdict.reasons.get_or_init(|| self.explain(load())).clone())
    }

    fn still_holds(&self, record: Option<Record>) -> bool {
        record.is_some_and(|record| changes(&record, self.sources, self.setup, 1).is_empty())
    }

    fn explain(&self, record: Option<Record>) -> Vec<String> {
        record.map_or_else(|| vec![DAMAGED.into()], |it| reasons(&it, self.sources, self.setup))
    }

    /// What has changed of all that a result's job used, in words.
    pub fn reasons(&self, entry: &Entry) -> Vec<String> {
        let reasons = |&part: &Digest| {
            let explain = || self.explain(Record::load(self.store, &[part]));
            self.verdict(part).reasons.get_or_init(explain).clone()
        };
        entry.seen.iter().flat_map(reasons).collect()
    }

    /// The record that `--accept` gives a result. `None` if its own is damaged.
    pub fn renew(&self, entry: &Entry) -> Option<Record> {
        Some(renew(Record::load(self.store, &entry.seen)?, self.sources, self.setup))
    }
}

/// The same questions, with the answers that they have now.
pub fn renew(mut record: Record, sources: &Sources, setup: Option<Digest>) -> Record {
    let variables = Variables::of_job(record.is_isolated);
    let mut asker = asker(&record, &variables, sources, setup);
    match record.former_spelling(&asker.spelling) {
        Some(former) => asker.spelling = former,
        None => record.fingerprints.clear(),
    }
    let is_look_up = |it: &Change| it.question.place().is_none();
    let finds_others = changes(&record, sources, setup, usize::MAX).iter().any(is_look_up);
    record.root = asker.spelling.absolute_root();
    record.facts.retain(|(question, _)| *question != Question::Setup || setup.is_some());
    record.facts.iter_mut().for_each(|(question, answer)| *answer = asker.answer(question));
    record.packages = packages_now(&record, &asker);
    // Nobody has seen what the job would read of the programs that it now finds.
    if finds_others {
        record.extend(unwatched::record("it was accepted for other programs", &asker));
    }
    record.sort();
    record
}

fn asker<'a>(
    record: &Record,
    variables: &'a Variables,
    sources: &'a Sources,
    setup: Option<Digest>,
) -> Asker<'a> {
    let spelling = Spelling::new(&sources.root, &record.concealed, variables);
    let mut asker = Asker::new(spelling, variables, sources);
    asker.setup = setup;
    asker
}

fn packages_now(record: &Record, asker: &Asker) -> explain::Packages {
    let now = |site| asker.path(site).map(|site| python::packages(&site)).unwrap_or_default();
    record.packages.keys().map(|site| (site.clone(), now(site))).collect()
}

pub(super) fn reasons(record: &Record, sources: &Sources, setup: Option<Digest>) -> Vec<String> {
    let variables = Variables::of_job(record.is_isolated);
    let now = packages_now(record, &asker(record, &variables, sources, setup));
    let changes = changes(record, sources, setup, usize::MAX);
    explain::describe(&changes, &record.packages, &now, &sources.root)
}

/// The first facts that no longer hold.
///
/// A path in the project is spelt from its root, but the job may have had it as an absolute path.
/// So if the project was copied, and is also still where it was, the path must hold in both.
/// Likewise, where a variable that is concealed in a path has changed, the path must hold with the
/// former value, and with today's too if that leads anywhere.
fn changes<'r>(
    record: &'r Record,
    sources: &Sources,
    setup: Option<Digest>,
    most: usize,
) -> Vec<Change<'r>> {
    let variables = Variables::of_job(record.is_isolated);
    let mut here = asker(record, &variables, sources, setup);
    let with_todays_values = record.former_spelling(&here.spelling).map(|former| {
        Asker::new(std::mem::replace(&mut here.spelling, former), &variables, sources)
    });
    let original = here.path(&record.root).filter(|root| *root != sources.root && root.is_dir());
    let original = original.map(|root| {
        let mut spelling = here.spelling.clone();
        spelling.root = root;
        Asker::new(spelling, &variables, sources)
    });
    let change = |(question, old): &'r Fact| {
        let differs = |asker: &Asker| {
            let new = asker.answer(question);
            let is_excused = matches!(
                (question, &new),
                (Question::CachedContent(_) | Question::Setup, Answer::Absent)
                    | (Question::CachedListing(..), Answer::Absent | Answer::Empty)
            );
            (new != *old && !is_excused).then_some(new)
        };
        let new = match (question.place(), &original) {
            (Some(place), Some(original)) if place.is_in_project() => {
                differs(&here).or_else(|| differs(original))
            }
            (_, Some(original)) if matches!(old, Answer::Places(_)) => {
                differs(original).and(differs(&here))
            }
            _ => differs(&here),
        };
        let new = match &with_todays_values {
            // What is shown must not hold today's values either.
            Some(today) if matches!(new, Some(Answer::Places(_))) => Some(today.answer(question)),
            Some(today) if question.place().is_some_and(Place::has_secret) => {
                new.or_else(|| differs(today).filter(|it| *it != Answer::Absent))
            }
            _ => new,
        };
        new.map(|new| Change { question, old, new })
    };
    record.facts.iter().filter_map(change).take(most).collect()
}
