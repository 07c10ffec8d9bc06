//! HTCondor. Each job has its ticket's name as an attribute, and its ticket as its first folder.

use super::{
    Site,
    call::{Caller, Calls, Refusal},
    queue::{Needs, Queue, Seen, State},
    ticket::{PARCEL, SCRIPT, Ticket, WORK},
};
use crate::execute::{PASSED, public_surroundings};
use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
    fs,
    path::PathBuf,
    process::Command,
};

const LOG: &str = "scheduler.log";
const EVENTS: &str = "events.log";
/// In mebibytes. HTCondor's own default is too little for any training.
const MEMORY: u64 = 2048;
/// The resources that a stage may state, each with its default.
const REQUESTS: [(&str, u64); 3] = [("cpus", 1), ("memory", MEMORY), ("gpus", 0)];
/// In kibibytes, beside twice the inputs.
const DISK: u64 = 1 << 20;
/// These are the execute node's own affair.
const OF_THE_NODE: &[&str] = &["TMPDIR", "NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES"];

pub struct Condor<'a> {
    site: &'a Site,
    caller: Caller,
    /// The cores, memory and GPUs of each slot that the pool had when last asked.
    slots: RefCell<Vec<[u64; 3]>>,
}

impl<'a> Condor<'a> {
    pub fn new(site: &'a Site) -> Self {
        Self { site, caller: Caller::default(), slots: RefCell::default() }
    }

    /// It has one `queue` statement, as HTCondor 25 deprecates several.
    fn submit_file(&self, batch: &str, tickets: &[(&Ticket, &Needs)]) -> Result<String, Refusal> {
        let mut text = format!(
            "executable = /bin/bash\ntransfer_executable = false\narguments = {SCRIPT}\n\
             output = {LOG}\nerror = {LOG}\nlog = {EVENTS}\nbatch_name = {batch}\n\
             job_max_vacate_time = 120\n"
        );
        text += &match self.site.transfers() {
            // What an evicted or removed job leaves comes back to its ticket, and goes out again.
            true => format!(
                "should_transfer_files = YES\nwhen_to_transfer_output = ON_EXIT_OR_EVICT\n\
                 MY.SpoolOnEvict = false\nwant_graceful_removal = true\n\
                 transfer_input_files = {PARCEL},{WORK}\ntransfer_output_files = {WORK}\n"
            ),
            false => "should_transfer_files = NO\n".into(),
        };
        text.extend(
            self.site.accounting_group.iter().map(|it| format!("accounting_group = {it}\n")),
        );
        // A submission has one `getenv`, so it names what any of the jobs needs.
        // The worker gives a command no more than its own stage asks for.
        let passed = PASSED.iter().copied().filter(|name| !OF_THE_NODE.contains(name));
        let asked = tickets.iter().flat_map(|(_, needs)| &needs.env).map(String::as_str);
        let env: BTreeSet<_> =
            passed.chain(public_surroundings(self.site.pass_env)).chain(asked).collect();
        let env = Vec::from_iter(env).join(",");
        // The last word counts: the defaults, then the site's, then the stage's own. The attribute
        // keeps HTCondor from warning of an unused field where the site sets `request_disk`.
        text +=
            &format!("getenv = {env}\nrequest_disk = $(pipe_disk)\nMY.PipeDisk = $(pipe_disk)\n");
        text.extend(self.site.directives.iter().map(|it| format!("{it}\n")));
        for (index, (resource, default)) in REQUESTS.into_iter().enumerate() {
            if tickets.iter().any(|(_, needs)| stated(needs)[index].is_none()) {
                text += &format!("site_{resource} = {}\n", self.site_request(resource, default));
            }
            text += &format!("request_{resource} = $(pipe_{resource})\n");
        }
        text += "initialdir = $(pipe_folder)\nMY.PipeTicket = \"$(pipe_ticket)\"\n\
                 queue pipe_ticket,pipe_cpus,pipe_memory,pipe_gpus,pipe_disk,pipe_folder from (\n";
        for (ticket, needs) in tickets {
            text += &self.item(ticket, needs)?;
        }
        Ok(text + ")\n")
    }

    /// What the site's directives request of a resource for a stage that states nothing. A directive
    /// may build on the value before it, as `2 * $(request_memory)` does.
    fn site_request(&self, resource: &str, default: u64) -> String {
        let (key, own) = (format!("request_{resource}"), format!("$(request_{resource})"));
        let settings = self.site.directives.iter().filter_map(|it| it.split_once('='));
        let values = settings.filter(|(name, _)| name.trim().eq_ignore_ascii_case(&key));
        values.fold(default.to_string(), |earlier, (_, value)| {
            let (lower, mut value) = (value.to_ascii_lowercase(), value.to_owned());
            for (start, _) in lower.rmatch_indices(&own) {
                value.replace_range(start..start + own.len(), &earlier);
            }
            value.trim().into()
        })
    }

    /// A job's line of the `queue` statement. The folder is last, since the last field takes the
    /// rest of the line, with any commas and spaces.
    fn item(&self, ticket: &Ticket, needs: &Needs) -> Result<String, Refusal> {
        let folder = ticket.folder.to_string_lossy();
        // HTCondor would split the line at the ASCII unit separator.
        if folder.contains(['\n', '\r', '\x1f']) {
            let message = "the cache's path has a line break or a control character".into();
            return Err(Refusal { message, passing: false });
        }
        let parcel = if self.site.transfers() { ticket.parcel_bytes() } else { 0 };
        let mut line = ticket.name().to_owned();
        for ((resource, _), stated) in REQUESTS.into_iter().zip(stated(needs)) {
            // HTCondor warns of an empty field.
            line += &stated.map_or(format!(",$(site_{resource})"), |amount| format!(",{amount}"));
        }
        Ok(format!("{line},{},{}\n", DISK + 2 * parcel / 1024, folder.replace('$', "$(DOLLAR)")))
    }

    fn list_slots(&self) -> Vec<[u64; 3]> {
        let mut status = Command::new("condor_status");
        status.args(["-af", "TotalSlotCpus", "TotalSlotMemory", "TotalSlotGPUs"]);
        let listed = self.caller.call(|it| &mut it.poll, &mut status, "").unwrap_or_default();
        listed.lines().map(|line| sizes(line.split(' '))).collect()
    }

    /// A job that no slot could hold would wait for ever. A pool that lists none may get some. It
    /// is asked only about a job that fits none of those known, and only while the list is `stale`.
    fn fits(&self, asked: [u64; 3], stale: &mut bool) -> bool {
        let holds = |slot: &[u64; 3]| slot.iter().zip(asked).all(|(&has, asked)| has >= asked);
        let slots = &mut *self.slots.borrow_mut();
        if !slots.iter().any(holds) && std::mem::take(stale) {
            *slots = self.list_slots();
        }
        slots.is_empty() || slots.iter().any(holds)
    }

    fn parse(&self, line: &str, stale: &mut bool) -> Option<(String, Seen)> {
        let fields: Vec<&str> = line.splitn(9, '\t').collect();
        let [name, cluster, process, status, _, _, _, passed_over, hold] = fields[..] else {
            return None;
        };
        let asked @ [cores, memory, gpus] = sizes(fields[4..7].iter().copied());
        let is_doubtful = passed_over != "undefined" && self.site.max_wait.is_none();
        let state = match status {
            "1" if is_doubtful && !self.fits(asked, stale) => State::Held(format!(
                "no slot has {cores} cores, {memory} MiB and {gpus} GPUs; `max_wait` in the site file waits for one"
            )),
            "1" => State::Waiting,
            "5" => State::Held(hold.into()),
            "4" => return None,
            _ => State::Running,
        };
        let reason = (passed_over != "undefined").then(|| passed_over.trim().into());
        Some((name.into(), Seen { id: format!("{cluster}.{process}"), state, reason }))
    }
}

/// What a stage states of each of the [`REQUESTS`].
fn stated(needs: &Needs) -> [Option<u64>; 3] {
    let (cores, gpus) = (needs.cores as u64, needs.gpus as u64);
    [(cores > 1).then_some(cores), needs.memory, (gpus > 0).then_some(gpus)]
}

/// What is undefined counts as 0.
fn sizes<'a>(mut fields: impl Iterator<Item = &'a str>) -> [u64; 3] {
    [(); 3].map(|()| fields.next().and_then(|it| it.parse().ok()).unwrap_or(0.0) as u64)
}

impl Queue for Condor<'_> {
    fn programs(&self) -> &'static [&'static str] {
        &["condor_submit", "condor_q", "condor_rm"]
    }

    fn batch(&self) -> (usize, bool) {
        (5000, false)
    }

    fn submit(&self, batch: &str, tickets: &[(&Ticket, &Needs)]) -> Result<(), Refusal> {
        let text = self.submit_file(batch, tickets)?;
        self.caller
            .call(|it| &mut it.submit, Command::new("condor_submit").arg("-"), &text)
            .map(drop)
    }

    fn poll(&self) -> Result<HashMap<String, Seen>, Refusal> {
        let mut query = Command::new("condor_q");
        // A removed job has the time to send its checkpoint back.
        let ours =
            "PipeTicket =!= undefined && (JobStatus != 3 || time() - EnteredCurrentStatus < 150)";
        query.args(["-constraint", ours, "-af:t", "PipeTicket", "ClusterId"]);
        query.args(["ProcId", "JobStatus", "RequestCpus", "RequestMemory", "RequestGPUs"]);
        query.args(["LastRejMatchReason", "HoldReason"]);
        let listed = self.caller.call(|it| &mut it.poll, &mut query, "")?;
        let stale = &mut true;
        Ok(listed.lines().filter_map(|line| self.parse(line, stale)).collect())
    }

    fn cancel(&self, ids: &[&str]) -> Result<(), Refusal> {
        match self.caller.call(|it| &mut it.cancel, Command::new("condor_rm").args(ids), "") {
            // It also fails if one of them has just ended.
            Err(refusal) if refusal.passing => Err(refusal),
            _ => Ok(()),
        }
    }

    /// Event 5 is a job's end, and 9 its removal. The next line says how.
    fn epitaph(&self, ticket: &Ticket) -> Option<String> {
        let events = fs::read_to_string(ticket.folder.join(EVENTS)).ok()?;
        let event =
            events.rsplit("...\n").find(|it| it.starts_with("005 ") || it.starts_with("009 "))?;
        let how = event.lines().nth(1).unwrap_or_default().trim();
        match event.starts_with("009") {
            true => Some(format!("it was removed {how}")),
            false if how.contains("(return value 0)") => None,
            false => Some(format!(
                "it failed outside the job's own work: {}",
                how.get(4..).unwrap_or(how)
            )),
        }
    }

    fn log(&self, ticket: &Ticket) -> PathBuf {
        ticket.folder.join(LOG)
    }

    fn calls(&self) -> Calls {
        self.caller.calls()
    }
}
