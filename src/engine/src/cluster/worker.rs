//! Does the job of the ticket in the working directory, on a cluster's node.

use super::{
    bundle,
    order::{self, Order, Receipt},
    ticket::{BUNDLE, ORDER, PROGRESS, RECEIPT, RESUME, SHELF, WORK},
};
use crate::{
    disk,
    environment::Environment,
    execute::{
        Control, Devices, Ending, Gathered, Grant, Probe, Stop, Supply, Task, Trial, Venue,
        Watchers, Work, Worked, building, hide_strays,
    },
    key::{Field, Kind},
    pipeline::JobId,
    resolve::code,
    seen,
    sources::{Snapshot, Sources},
    store::{Artifact, Attempt, Made, Scratch},
};
use anyhow::{Context, Result, bail, ensure};
use pipe_api::Builtin;
use std::{
    env,
    fs::{self, File},
    io::Write,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

const TICK: Duration = Duration::from_millis(20);
const PROGRESS_EVERY: Duration = Duration::from_secs(2);
/// A scheduler signals a job's processes one by one, so a command may die before the worker hears.
const SIGNAL_LAG: Duration = Duration::from_millis(500);

pub enum Verdict {
    Done,
    Failed,
    Interrupted,
}

pub fn work(builtins: &[Builtin], probe: Probe, interrupt: &AtomicBool) -> Result<Verdict> {
    let here = env::current_dir()?;
    let text = fs::read(ORDER).context("`pipe worker` is for a scheduler to start, in a ticket")?;
    let version = serde_json::from_slice::<serde_json::Value>(&text)?["version"].take();
    ensure!(version == order::VERSION, "this job is for another build of pipe than the node's");
    let order: Order = serde_json::from_slice(&text)?;
    let (mut attempt, travels) = (Attempt::within(&here.join(WORK), order.key), order.travels);
    if travels {
        attempt.checkpoint = here.join("checkpoint");
        bundle::unpack(Path::new(BUNDLE), &attempt.checkpoint);
    }
    // What an evicted worker has left, but for its checkpoint and its log.
    let temporary = here.join(WORK).join("scratch");
    [&attempt.out, &attempt.folder, &temporary, &here.join(RECEIPT)]
        .into_iter()
        .try_for_each(|it| disk::remove(it))?;
    fs::create_dir_all(&attempt.out)?;
    if disk::children(&attempt.checkpoint).is_empty() && Path::new(RESUME).exists() {
        fs::rename(RESUME, &attempt.checkpoint)?;
    }
    let log = File::options().create(true).append(true).open(&attempt.log)?;
    let scratch = Scratch::create(&temporary)?;
    let sources = Arc::new(Sources::new(&here.join(&order.root), &order.reports, &order.memo));
    // A ticket that does not travel is in the cache, and so are its inputs.
    let watchers = match here.ancestors().nth(3) {
        Some(cache) if !travels => Watchers::new(cache, &here.join(SHELF)),
        _ => Watchers::new(&here, &temporary),
    };
    let (executor, file_wait) = (order.executor.clone(), order.file_wait);
    let devices = Devices::new(order.device, Some(probe));
    let venue = Venue::new(&scratch, &sources, &devices, watchers);

    let task = task(order, builtins, &here, &sources.root).and_then(|mut task| {
        if travels {
            task.environment = set_up_image(&task, &venue)?;
        }
        await_inputs(&task, file_wait, interrupt);
        if let Some(environment) = task.environment.as_ref().filter(|it| !it.is_whole()) {
            bail!(
                "the node does not see {environment} as it was built; the cache, and the Python \
                 or the image that it was built from, must be on a file system that the nodes share"
            );
        }
        hide_strays(&mut task, &venue).map(|()| task)
    });
    let receipt = match task {
        Err(error) => Some(Receipt::Failed {
            message: format!("{error:#}"),
            cause: None,
            hint: None,
            void: false,
        }),
        Ok(task) => {
            let resources = task.spec.resources;
            let gpus = if resources.gpus > 0 { crate::machine::gpus().into() } else { Vec::new() };
            let grant = Grant { cores: resources.cores.unwrap_or(1), gpus };
            let control = Control::new(grant.cores, resources.timeout, || ());
            let trial = Trial {
                task: &task,
                grant: &grant,
                control: &control,
                venue: &venue,
                attempt: &attempt,
                log: &log,
            };
            conclude(&trial, supervise(&trial, interrupt), &executor, interrupt)?
        }
    };
    for note in venue.take_notes() {
        writeln!(&log, "warning: {note}").ok();
    }
    disk::remove(&temporary).ok();
    if matches!(receipt, Some(Receipt::Done { .. })) {
        disk::remove(&attempt.folder).ok();
    } else if travels {
        seen::enclose_journal(&attempt.checkpoint);
        if let Err(error) = bundle::pack(&attempt.checkpoint, Path::new(BUNDLE)) {
            writeln!(&log, "cannot send the checkpoint back: {error}").ok();
        }
        // These may hold links to nothing, over which HTCondor would hold the job.
        for folder in [&attempt.out, &attempt.folder] {
            if receipt.is_some()
                && let Err(error) = bundle::pack(folder, &folder.with_extension("tar"))
            {
                writeln!(&log, "cannot send `{}` back: {error}", disk::name(folder)).ok();
            }
            disk::remove(folder).ok();
        }
    }
    let Some(receipt) = receipt else { return Ok(Verdict::Interrupted) };
    disk::replace(&here.join(RECEIPT), &temporary, &serde_json::to_vec(&receipt)?)?;
    Ok(if matches!(receipt, Receipt::Done { .. }) { Verdict::Done } else { Verdict::Failed })
}

/// Refuses work whose code, tools or variables here are not those of the key.
fn task(order: Order, builtins: &[Builtin], here: &Path, root: &Path) -> Result<Task> {
    const OTHER_BUILD: &str = "the node has another build of pipe than the one that made the key";
    let work = match order.work {
        order::Work::Builtin(name) => {
            Work::Builtin(*builtins.iter().find(|it| it.name == name).context(OTHER_BUILD)?)
        }
        order::Work::Command { text, env, tools } => Work::Command { text, env, tools },
    };
    let own = code::of(&work, &order.spec.pass_env, root, order.salt).context("on the node")?;
    let keyed =
        order.fields.iter().filter(|it| matches!(it.0, Kind::Code | Kind::Env | Kind::Tool));
    let lacked = keyed.clone().find(|field| !own.contains(field));
    match lacked.or(own.iter().find(|field| !order.fields.contains(field))) {
        None => {}
        Some(Field(Kind::Tool, tool, _)) => {
            bail!("the tool `{tool}` prints something else on the node than where the key was made")
        }
        Some(Field(Kind::Env, name, _)) => {
            bail!("`{name}` has another value on the node than where the key was made")
        }
        Some(_) => bail!(OTHER_BUILD),
    }
    for (declared, _) in &order.files {
        ensure!(
            root.join(declared).exists() || pipe_api::files::matches(root, declared).is_ok(),
            "the node cannot see {}; move it into the project, or give the stage `local: true`",
            declared.display()
        );
    }
    let supply = |(name, supply): (String, _)| {
        let supply = match supply {
            order::Supply::One(entry, folder) => Supply::One(Arc::new(entry), here.join(folder)),
            order::Supply::Part(entry, folder) => Supply::Part(Arc::new(entry), here.join(folder)),
            order::Supply::Gathered { mut members, entries, errors } => {
                members
                    .iter_mut()
                    .flat_map(|it| &mut it.folder)
                    .for_each(|it| *it = here.join(&*it));
                let entries = entries.into_iter().map(Arc::new).collect();
                Supply::Gathered(Arc::new(Gathered::new(members, entries, errors)))
            }
        };
        (name.into(), supply)
    };
    let keyed = |(declared, digest)| {
        let (tagged, files) = Default::default();
        Arc::new(Snapshot { declared, digest, is_copied: false, caches: None, tagged, files })
    };
    Ok(Task {
        job: JobId(0),
        key: order.key,
        stage: order.stage,
        work,
        spec: Arc::new(order.spec),
        environment: order.environment.map(Arc::new),
        inputs: order.inputs.into_iter().map(supply).collect(),
        files: order.files.into_iter().map(keyed).collect(),
        fields: order.fields,
        force: false,
        is_accepted: order.is_accepted,
        first: false,
        umask: order.umask,
    })
}

/// Makes an environment of the image that has come with the job, or that the node has at its path.
fn set_up_image(task: &Task, venue: &Venue) -> Result<Option<Arc<Environment>>> {
    let Some(recipe) = &task.spec.environment else { return Ok(None) };
    let environment = Environment::read(recipe, venue.sources, &venue.scratch.temporary())
        .context("on the node")?;
    ensure!(
        environment.fields().iter().all(|field| task.fields.contains(field)),
        "the node has another {} than the one that made the key",
        recipe.path.display()
    );
    building::build(&environment, venue, &Control::new(1, None, || ()))
        .map_err(|error| building::with_log(&environment, &error))?;
    // They tell of the build, and are no warnings.
    venue.take_notes();
    Ok(Some(Arc::new(environment)))
}

/// A network file system may show them late. What is still wrong then fails the job.
fn await_inputs(task: &Task, patience: Duration, interrupt: &AtomicBool) {
    let started = Instant::now();
    let is_there = |(entry, folder): (&crate::store::Entry, &Path)| {
        entry.artifact.0.iter().all(|item| folder.join(&*item.path).exists())
    };
    while !(task.inputs.iter().flat_map(|(_, supply)| supply.entries()).all(is_there)
        && task.environment.iter().all(|it| it.is_whole()))
        && started.elapsed() < patience
        && !interrupt.load(Ordering::Relaxed)
    {
        thread::sleep(Duration::from_secs(1));
    }
}

/// Does the work, while it keeps the time, passes signals on and shows the progress.
fn supervise(trial: &Trial, interrupt: &AtomicBool) -> Result<Worked> {
    thread::scope(|scope| {
        let (work, mut shown) = (scope.spawn(|| trial.work(|_| Ok(()))), Instant::now());
        while !work.is_finished() {
            if interrupt.load(Ordering::Relaxed) {
                trial.control.stop(Stop::Interrupt);
            }
            trial.control.tick();
            if let Some((done, total)) =
                trial.control.steps().filter(|_| shown.elapsed() >= PROGRESS_EVERY)
            {
                // Nothing depends on it.
                fs::write(PROGRESS, format!("[{done}, {total}]")).ok();
                shown = Instant::now();
            }
            thread::sleep(TICK);
        }
        work.join().unwrap_or_else(|_| bail!("pipe panicked; this is a bug"))
    })
}

/// `None` if the job was stopped from outside.
fn conclude(
    trial: &Trial,
    worked: Result<Worked>,
    executor: &str,
    interrupt: &AtomicBool,
) -> Result<Option<Receipt>> {
    if worked.is_err() {
        thread::sleep(SIGNAL_LAG);
    }
    let ending = match worked {
        // A command that was told to stop may exit with 0, and half an output.
        Ok(_)
            if interrupt.load(Ordering::Relaxed)
                && matches!(trial.task.work, Work::Command { .. }) =>
        {
            Ending::Interrupted
        }
        Ok(Worked { seconds, device, seen, warning }) => {
            let artifact = Artifact::read(&trial.attempt.out)?;
            artifact.sync(&trial.attempt.out)?;
            let made = Made::here(executor, device);
            let (output, seen) = (artifact.digest(), seen.map(Box::new));
            return Ok(Some(Receipt::Done { output, seconds, made, seen, warning }));
        }
        Err(error) => trial.explain(&error),
    };
    Ok(match ending {
        Ending::Void(it) => Some(Receipt::Failed {
            message: it.message,
            cause: it.cause,
            hint: it.hint,
            void: true,
        }),
        Ending::Edited(it) => Some(Receipt::Edited { message: it.message }),
        Ending::Failed(it) if !interrupt.load(Ordering::Relaxed) => Some(Receipt::Failed {
            message: it.message,
            cause: it.cause,
            hint: it.hint,
            void: false,
        }),
        _ => None,
    })
}
