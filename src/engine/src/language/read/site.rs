//! The site file: where the remote cache is and what a cluster needs to know, which no pipeline or
//! key should hold.

use super::{
    fields::{self, SITE},
    sources::Sources,
};
use crate::language::{
    Diagnostic,
    values::{
        amounts::{duration, memory},
        fault::Result,
        node::Node,
    },
};
use crate::site::{Scheduler, Site};
use std::path::Path;

const MAX_JOBS: u64 = 50_000;

/// Settings of the other scheduler are passed over, so one file may serve both.
pub fn load(file: &Path, scheduler: Scheduler) -> Result<Site, Diagnostic> {
    let mut sources = Sources::default();
    sources
        .file(file, None)
        .and_then(|node| read(&node, scheduler))
        .map_err(|it| sources.render(it))
}

/// Its `remote`, as written. No other setting is looked at.
pub fn remote(file: &Path) -> Result<Option<String>, Diagnostic> {
    let mut sources = Sources::default();
    let read =
        |node: Node| node.field("remote").map(|it| it.scalar("a folder or a URL")).transpose();
    sources.file(file, None).and_then(read).map_err(|it| sources.render(it))
}

fn read(node: &Node, scheduler: Scheduler) -> Result<Site> {
    let mut site = Site::new(scheduler);
    if node.is_null() {
        return Ok(site);
    }
    fields::check(node.mapping("a site's settings")?, SITE)?;
    let line = |value: &Node| {
        let text = value.scalar("one line of text")?;
        if text.contains(['\n', '\r']) { Err(value.expected("one line of text")) } else { Ok(text) }
    };
    let text = |name| node.field(name).map(line).transpose();
    let time = |name| node.field(name).map(duration).transpose();
    let flag = |name| node.field(name).map_or(Ok(false), Node::flag);
    (site.partition, site.account) = (text("partition")?, text("account")?);
    (site.accounting_group, site.program) = (text("accounting_group")?, text("program")?);
    (site.shared_file_system, site.pass_env) = (flag("shared_file_system")?, flag("pass_env")?);
    for directive in node.field("directives").iter().flat_map(|list| list.items()) {
        let text = line(directive)?;
        let text = text.trim().trim_start_matches("#SBATCH").trim_start();
        match (text.starts_with('-'), scheduler) {
            (true, Scheduler::Slurm) if text.starts_with("--cluster") || text.starts_with("-M") => {
                return Err(
                    directive.expected("an option for this cluster; SLURM_CLUSTERS names another")
                );
            }
            (true, Scheduler::Slurm) => site.directives.push(text.into()),
            (true, Scheduler::Htcondor) => {}
            (false, _) if !text.contains('=') => {
                return Err(directive
                    .expected("`--option=value` for Slurm, or `name = value` for HTCondor, in quotes if it has a comma"));
            }
            (false, Scheduler::Slurm) => {}
            (false, Scheduler::Htcondor) => site.directives.push(text.into()),
        }
    }
    let setup = node.field("setup").into_iter().flat_map(Node::items).map(|it| it.scalar("bash"));
    site.setup = setup.collect::<Result<Vec<_>>>()?.join("\n");
    if let Some(value) = node.field("max_jobs") {
        let count = value.json().as_u64().filter(|count| (1..=MAX_JOBS).contains(count));
        site.max_jobs = count.ok_or_else(|| value.expected(&format!("1 to {MAX_JOBS}")))? as usize;
    }
    site.memory = node.field("memory").map(memory).transpose()?;
    site.max_wait = time("max_wait")?;
    site.poll = time("poll")?.unwrap_or(site.poll);
    site.outage = time("outage")?.unwrap_or(site.outage);
    site.file_wait = time("file_wait")?.unwrap_or(site.file_wait);
    Ok(site)
}
