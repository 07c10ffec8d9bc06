//! One submission of one job.
//!
//! ```text
//! cache/v1/tickets/KEY/BATCH.INDEX/
//!   pins                 the results and the environment that it reads, which gc must leave
//!   parcel/              all that the worker needs
//!     order.json  job.sh  pipe
//!     checkpoint/        from an earlier attempt
//!     inputs/  root/     links to the inputs, the declared files and the image, if those must travel
//!   work/                all that the worker leaves
//!     out/  folder/  checkpoint/  log  progress  receipt.json
//!     checkpoint.tar     in place of both checkpoints, if the ticket travels
//!     out.tar  folder.tar   in place of those of a job that failed, likewise
//! ```

use super::{
    Scheduler, Site, bundle,
    call::quote,
    order::{self, Order, Receipt},
};
use crate::{
    Digest, Failure, disk,
    execute::{Device, Supply, Task, Work, private_names},
    seen::Sender,
    sources::Sources,
    store::{Attempt, Entry, PINS, Workspace},
    words,
};
use anyhow::{Context, Result};
use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::symlink,
    path::{Component, Path, PathBuf},
};

pub const PARCEL: &str = "parcel";
pub const SCRIPT: &str = "parcel/job.sh";
pub const ORDER: &str = "parcel/order.json";
pub const RESUME: &str = "parcel/checkpoint";
const PROGRAM: &str = "parcel/pipe";
const ROOT: &str = "parcel/root";
pub const WORK: &str = "work";
pub const BUNDLE: &str = "work/checkpoint.tar";
/// For a checkpoint that the worker could not resume.
pub const SHELF: &str = "work/shelf";
pub const PROGRESS: &str = "work/progress";
pub const RECEIPT: &str = crate::store::RECEIPT;

pub struct Ticket {
    pub folder: PathBuf,
}

/// What the tickets of one run are made with.
pub struct Press<'a> {
    pub site: &'a Site,
    pub workspace: &'a Workspace,
    pub sources: &'a Sources,
    /// A copy of this program in the cache, which a rebuild leaves alone and the nodes can reach.
    pub program: Option<PathBuf>,
}

impl Ticket {
    /// The ticket that a run which died has left for this key. One that may be alive in a queue
    /// that this run cannot see is an error.
    pub fn find(workspace: &Workspace, site: &Site, key: Digest) -> Result<Option<Self>, Failure> {
        let Some(folder) = disk::children(&workspace.store.tickets(key)).pop() else {
            return Ok(None);
        };
        let ticket = Self { folder };
        match ticket.order() {
            None => ticket.remove(),
            Some(order) if order.sender == site.sender() || ticket.receipt().is_some() => {
                return Ok(Some(ticket));
            }
            Some(order) => {
                let hint = format!(
                    "run the same command there to reattach to it, or {}",
                    ticket.riddance(&order)
                );
                let message = format!("it was sent to {}, and may still be running", order.sender);
                return Err(Failure { hint: Some(hint), ..Failure::new(message) });
            }
        }
        Ok(None)
    }

    /// How a user gets rid of its batch.
    fn riddance(&self, order: &Order) -> String {
        let batch = self.name().split('.').next().unwrap_or_default();
        let cancel = match order.executor == Scheduler::Slurm.word() {
            true => format!("scancel --name={batch}"),
            false => format!("condor_rm -constraint 'JobBatchName == \"{batch}\"'"),
        };
        format!(
            "drop it with `{cancel}; rm -r {}/*/{batch}.*`",
            quote(&self.area().to_string_lossy())
        )
    }

    pub fn name(&self) -> &str {
        disk::name(&self.folder)
    }

    /// The folder of all tickets.
    pub fn area(&self) -> &Path {
        self.folder.ancestors().nth(2).expect("a ticket is in the cache")
    }

    pub fn order(&self) -> Option<Order> {
        let order: Order = serde_json::from_slice(&fs::read(self.folder.join(ORDER)).ok()?).ok()?;
        (order.version == order::VERSION).then_some(order)
    }

    pub fn receipt(&self) -> Option<Receipt> {
        // Listing the folder makes NFS forget that the file was missing.
        fs::read_dir(self.folder.join(WORK)).ok()?;
        serde_json::from_slice(&fs::read(self.folder.join(RECEIPT)).ok()?).ok()
    }

    pub fn progress(&self) -> Option<(u64, u64)> {
        serde_json::from_slice(&fs::read(self.folder.join(PROGRESS)).ok()?).ok()
    }

    pub fn attempt(&self, key: Digest) -> Attempt {
        Attempt::within(&self.folder.join(WORK), key)
    }

    pub fn parcel_bytes(&self) -> u64 {
        let all = walkdir::WalkDir::new(&self.folder).follow_links(true);
        all.into_iter().flatten().filter_map(|it| it.metadata().ok()).map(|it| it.len()).sum()
    }

    /// See [`Workspace::keep_failed`].
    pub fn keep_failed(
        &self,
        workspace: &Workspace,
        key: Digest,
        is_void: bool,
    ) -> Option<PathBuf> {
        let attempt = self.attempt(key);
        for folder in [&attempt.out, &attempt.folder]
            .into_iter()
            .chain(is_void.then_some(&attempt.checkpoint))
        {
            bundle::unpack(&folder.with_extension("tar"), folder);
        }
        workspace.keep_failed(&attempt, is_void)
    }

    /// Ends a submission that has no result, and says where its log is.
    pub fn abandon(
        &self,
        workspace: &Workspace,
        key: Digest,
        keep_checkpoint: bool,
    ) -> Option<PathBuf> {
        let mut attempt = self.attempt(key);
        bundle::unpack(&self.folder.join(BUNDLE), &attempt.checkpoint);
        if disk::children(&attempt.checkpoint).is_empty() {
            attempt.checkpoint = self.folder.join(RESUME);
        }
        // A worker that got as far as a receipt has checked the files itself, and more exactly.
        let unchanged = matches!(self.receipt(), Some(Receipt::Failed { void: false, .. }))
            || self.order().is_some_and(|order| disk::are_unchanged(&order.watched));
        let log = workspace.abandon(&attempt, keep_checkpoint && unchanged);
        self.remove();
        log
    }

    /// What cannot be removed now is left to `gc`.
    pub fn remove(&self) {
        for path in disk::children(&self.folder.join(SHELF)) {
            let place = self.area().with_file_name("checkpoints").join(disk::name(&path));
            disk::remove(&place)
                .and_then(|()| disk::in_parent(&place, || fs::rename(&path, &place)))
                .ok();
        }
        disk::remove(&self.folder).ok();
        self.folder.parent().map(fs::remove_dir);
    }
}

/// A warning for each batch with jobs that no run is waiting for, and that have not ended.
pub fn strays(workspace: &Workspace) -> Vec<String> {
    let mut batches = BTreeMap::<_, usize>::new();
    let is_idle = |key: &PathBuf| {
        disk::name(key).parse().is_ok_and(|key| matches!(workspace.try_lock(key), Ok(Some(_))))
    };
    let keys = disk::children(&workspace.store.all_tickets()).into_iter().filter(is_idle);
    for ticket in keys.flat_map(|key| disk::children(&key)).map(|folder| Ticket { folder }) {
        if let (Some(order), None) = (ticket.order(), ticket.receipt()) {
            *batches.entry((ticket.riddance(&order), order.sender)).or_default() += 1;
        }
    }
    let warning = |((riddance, sender), count)| {
        format!(
            "a batch that an earlier run sent to {sender} may still be running, with {}; \
             that run's command reattaches to it, or {riddance}",
            words::count(count, "job")
        )
    };
    batches.into_iter().map(warning).collect()
}

impl Press<'_> {
    /// See [`Order::replaces`].
    pub fn replaces(&self, task: &Task) -> Option<String> {
        let current = || self.workspace.store.entries(task.key).next().map(|it| it.result.into());
        task.force.then(|| current().unwrap_or_default())
    }

    /// The caller holds the key's lock. The ticket appears whole or not at all.
    pub fn print(&mut self, task: &Task, name: &str) -> Result<Ticket> {
        let (store, draft) = (&self.workspace.store, self.workspace.temporary());
        fs::create_dir_all(draft.join(PARCEL))?;
        fs::create_dir(draft.join(WORK))?;
        let order = self.order(task, &draft)?;
        fs::write(draft.join(ORDER), serde_json::to_vec(&order)?)?;
        let pins = task.inputs.iter().flat_map(|(_, supply)| supply.entries());
        let mut pins: String = pins.flat_map(|(it, _)| [&*it.result, "\n"]).collect();
        pins.extend(task.environment.iter().map(|it| format!("{}\n", it.name())));
        fs::write(draft.join(PINS), pins)?;
        let program = match &self.site.program {
            Some(installed) => quote(installed),
            None => self.enclose_program(&draft).map(|()| PROGRAM.into())?,
        };
        let script = format!(
            "set -e\npipe_ticket=$PWD\n{}\ncd \"$pipe_ticket\"\nexec {program} worker\n",
            self.site.setup
        );
        fs::write(draft.join(SCRIPT), script)?;

        let checkpoint = store.checkpoint(task.key);
        if order.travels {
            bundle::pack(&checkpoint, &draft.join(BUNDLE))?;
        }
        let ticket = Ticket { folder: store.tickets(task.key).join(name) };
        disk::in_parent(&ticket.folder, || fs::rename(&draft, &ticket.folder))?;
        // There may be none, and without it the job only starts over.
        if order.travels {
            disk::remove(&checkpoint)
        } else {
            fs::rename(checkpoint, ticket.folder.join(RESUME))
        }
        .ok();
        Ok(ticket)
    }

    fn enclose_program(&mut self, draft: &Path) -> Result<()> {
        if self.program.is_none() {
            let copy = self.workspace.temporary();
            // The link in `/proc` still leads to this program after a rebuild.
            let this = Some(PathBuf::from("/proc/self/exe")).filter(|link| link.exists());
            fs::copy(this.map_or_else(std::env::current_exe, Ok)?, &copy)
                .context("cannot copy pipe")?;
            self.program = Some(copy);
        }
        let (copy, place) = (self.program.as_ref().expect("it was just made"), draft.join(PROGRAM));
        Ok(fs::hard_link(copy, &place).or_else(|_| fs::copy(copy, &place).map(drop))?)
    }

    fn order(&self, task: &Task, draft: &Path) -> Result<Order> {
        let travels = self.site.transfers();
        let place_as = |name: &str, entry: &Entry, folder: &Path| -> Result<PathBuf> {
            let sent = Path::new(PARCEL).join("inputs").join(name);
            if travels && !draft.join(&sent).exists() {
                entry.artifact.link(folder, &draft.join(&sent))?;
            }
            Ok(if travels { sent } else { folder.into() })
        };
        let place = |entry: &Entry, folder: &Path| place_as(&entry.result, entry, folder);
        let mut inputs = Vec::new();
        for (name, supply) in &task.inputs {
            let supply = match supply {
                Supply::One(entry, folder) => {
                    order::Supply::One((**entry).clone(), place(entry, folder)?)
                }
                Supply::Part(entry, folder) => {
                    // Another input may be the whole of the same result, or another part of it.
                    let place = place_as(&format!("{}.{name}", entry.result), entry, folder)?;
                    order::Supply::Part((**entry).clone(), place)
                }
                Supply::Gathered(gathered) => {
                    let (mut members, errors) = (gathered.members.clone(), gathered.errors);
                    for (folder, entry) in
                        members.iter_mut().flat_map(|it| &mut it.folder).zip(&gathered.entries)
                    {
                        *folder = place(entry, folder)?;
                    }
                    let entries = gathered.entries.iter().map(|entry| (**entry).clone()).collect();
                    order::Supply::Gathered { members, entries, errors }
                }
            };
            inputs.push((name.to_string(), supply));
        }
        if travels {
            self.enclose_files(task, &draft.join(ROOT))?;
        }
        let (work, salt) = match &task.work {
            Work::Builtin(builtin) => (order::Work::Builtin(builtin.name.into()), None),
            Work::Command { text, env, tools } => {
                let salt = (!env.is_empty()).then(|| self.workspace.salt()).transpose()?;
                (
                    order::Work::Command {
                        text: text.clone(),
                        env: env.clone(),
                        tools: tools.clone(),
                    },
                    salt,
                )
            }
        };
        Ok(Order {
            version: order::VERSION,
            executor: self.site.scheduler.word().into(),
            sender: self.site.sender(),
            travels,
            replaces: self.replaces(task),
            key: task.key,
            stage: task.stage.clone(),
            work,
            spec: (*task.spec).clone(),
            environment: task.environment.as_deref().cloned(),
            fields: task.fields.clone(),
            salt,
            inputs,
            files: task.files.iter().map(|it| (it.declared.clone(), it.digest)).collect(),
            watched: task
                .files
                .iter()
                .filter(|it| task.reads_in_place(it))
                .flat_map(|it| it.files.clone())
                .collect(),
            root: if travels { ROOT.into() } else { self.sources.root.clone() },
            reports: self.sources.reports.clone(),
            memo: self.sources.memo_file.clone(),
            file_wait: self.site.file_wait,
            umask: task.umask,
            is_accepted: task.is_accepted,
            surroundings: matches!(task.work, Work::Command { .. }).then(|| {
                Sender::now(
                    self.sources,
                    &private_names(task),
                    &self.site.setup,
                    task.environment.is_some(),
                )
            }),
            // A node may show GPUs that the job has not been given.
            device: match self.site.device {
                Device::Auto if task.spec.resources.gpus == 0 => Device::Cpu,
                device => device,
            },
        })
    }

    /// What lies outside the project stays where it is, and the worker looks for it there.
    fn enclose_files(&self, task: &Task, root: &Path) -> Result<()> {
        fs::create_dir(root)?;
        let is_inside = |path: &Path| {
            path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        };
        let images = task.spec.environment.iter().map(|it| &it.path).filter(|it| is_inside(it));
        for (link, image) in images.map(|it| (root.join(it), self.sources.root.join(it))) {
            disk::in_parent(&link, || symlink(&image, &link))?;
        }
        for file in task.files.iter().filter(|file| is_inside(&file.declared)) {
            if self.sources.root.join(&file.declared).is_dir() {
                fs::create_dir_all(root.join(&file.declared))?;
            }
            for (path, _) in &file.files {
                let link = root.join(path.strip_prefix(&self.sources.root)?);
                if !link.is_symlink() {
                    disk::in_parent(&link, || symlink(path, &link))?;
                }
            }
        }
        Ok(())
    }
}
