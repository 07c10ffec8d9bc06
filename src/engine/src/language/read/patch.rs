//! Refuses an override that the rule of merging would turn into something that nobody meant.

use crate::language::values::{
    fault::{Result, suggestion},
    node::{Kind, Node},
    params::Params,
};

/// `patch` is about to be merged into `base`, and both are mappings of sections. Only one that is
/// `direct`ly the user's must find what it removes: a shared file or profile may come too late.
pub fn check(base: &Node, patch: &Node, params: Node, direct: bool) -> Result<()> {
    Check { params: Params::new(params), direct, path: Vec::new() }.mapping(base, patch)
}

struct Check<'a> {
    params: Params,
    direct: bool,
    path: Vec<&'a str>,
}

impl<'a> Check<'a> {
    fn mapping(&mut self, base: &Node, patch: &'a Node) -> Result<()> {
        let Some(changes) = patch.entries().filter(|_| !patch.replaces) else { return Ok(()) };
        if matches!(base.kind, Kind::Text(_)) {
            return self.reference(base, patch);
        }
        let Some(entries) = base.entries() else { return Ok(()) };
        for (name, change) in changes {
            self.path.push(name);
            match entries.get(name) {
                Some(entry) => self.mapping(&entry.value, &change.value)?,
                None if self.direct && change.value.is_null() && self.is_data() => {
                    let near = suggestion(name, base.keys());
                    let fault = change.key.fault(format!("there is no `{name}` to remove{near}"));
                    return Err(fault.hint("to give it no value, restate all under `!replace`"));
                }
                None => {}
            }
            self.path.pop();
        }
        Ok(())
    }

    /// Whether the path ends in a label or in a param's field. Elsewhere `null` is the default.
    fn is_data(&self) -> bool {
        matches!(self.path[..], ["params" | "sweep", _, _, ..] | ["stages", _, "matrix", _, _, ..])
    }

    /// References are resolved after merging, so `patch` would take the place of all the fields.
    fn reference(&self, base: &Node, patch: &Node) -> Result<()> {
        let Ok(value) = self.params.fixed(base) else { return Ok(()) };
        let Some(lost) = value.keys().find(|name| patch.child(name).is_none()) else {
            return Ok(());
        };
        let reference = base.label();
        let message = format!("this cannot merge into `{reference}`, and would drop its `{lost}`");
        let hint = format!("change the param behind `{reference}`, or tag this `!replace`");
        Err(patch.span.fault(message).hint(hint))
    }
}
