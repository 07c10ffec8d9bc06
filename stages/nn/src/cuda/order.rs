//! Which commands must wait for which, so that running the others side by side changes no result.

use super::command::{Access, LANES};
use fixedbitset::FixedBitSet;
use std::collections::{BTreeSet, HashMap};

/// The commands that have used one lane of a buffer.
#[derive(Default)]
struct Users {
    writer: Option<usize>,
    /// Since it was last written.
    readers: Vec<usize>,
}

/// Takes the buffers that each command uses, and gives the earlier commands that each must follow.
/// It leaves out those that it already follows through another.
pub(super) fn dependencies(commands: &[Vec<(u64, Access)>]) -> Vec<Vec<usize>> {
    let mut users: HashMap<(u64, usize), Users> = HashMap::new();
    let (mut ancestors, mut all) = (Vec::<FixedBitSet>::new(), Vec::new());
    for (command, accesses) in commands.iter().enumerate() {
        let mut earlier = BTreeSet::new();
        for &(buffer, access) in accesses {
            let lanes =
                if let Access::WriteLane(lane) = access { lane..lane + 1 } else { 0..LANES };
            for lane in lanes {
                let Users { writer, readers } = users.entry((buffer, lane)).or_default();
                earlier.extend(*writer);
                if access == Access::Read {
                    readers.push(command);
                } else {
                    earlier.extend(readers.drain(..));
                    *writer = Some(command);
                }
            }
        }
        earlier.remove(&command);
        let (mut before, mut nearest) = (FixedBitSet::with_capacity(commands.len()), Vec::new());
        for other in earlier.into_iter().rev() {
            if !before.put(other) {
                before.union_with(&ancestors[other]);
                nearest.push(other);
            }
        }
        ancestors.push(before);
        all.push(nearest);
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Draws;

    fn conflict(a: &[(u64, Access)], b: &[(u64, Access)]) -> bool {
        let clash = |a, b| match (a, b) {
            (Access::Read, Access::Read) => false,
            (Access::WriteLane(a), Access::WriteLane(b)) => a == b,
            _ => true,
        };
        a.iter().any(|a| b.iter().any(|b| a.0 == b.0 && clash(a.1, b.1)))
    }

    /// Whether each command follows each other, given those that it follows directly.
    fn closure(count: usize, direct: impl Fn(usize, usize) -> bool) -> Vec<Vec<bool>> {
        let mut follows = vec![vec![false; count]; count];
        for (late, early) in (0..count).flat_map(|late| (0..late).map(move |early| (late, early))) {
            let through = |middle: usize| direct(late, middle) && follows[middle][early];
            follows[late][early] = direct(late, early) || (early..late).any(through);
        }
        follows
    }

    #[test]
    fn commands_are_ordered_exactly_where_they_conflict() {
        for seed in 0..200 {
            let access = |draws: Draws| {
                let pick =
                    |what, count: usize| (draws.named(what).uniform() * count as f32) as usize;
                let kinds = [Access::Read, Access::Write, Access::WriteLane(pick("lane", LANES))];
                (pick("buffer", 9) as u64, kinds[pick("kind", 3)])
            };
            let command =
                |at| Vec::from_iter((0..2).map(|n| access(Draws::new(seed).at(at).at(n))));
            let commands = Vec::from_iter((0..24).map(command));
            let found = dependencies(&commands);
            assert_eq!(
                closure(24, |late, early| found[late].contains(&early)),
                closure(24, |late, early| conflict(&commands[late], &commands[early])),
            );
        }
    }
}
