//! The dispatcher against a scripted queue, for what real schedulers do too seldom to test.

use super::{
    Scheduler, Site,
    call::{Calls, Refusal},
    dispatcher::{Dispatcher, Request, Shared},
    order::Receipt,
    queue::{Needs, Queue, Seen, State},
    slurm::Slurm,
    ticket::{RECEIPT, Ticket},
};
use crate::{
    Digest,
    execute::{Ending, Task, Work},
    language,
    pipeline::{JobId, Resources, Spec},
    sources::Sources,
    store::{Artifact, Made, Store, Workspace},
};
use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, mpsc::channel},
    time::{Duration, Instant},
};

/// What happens at one poll, given the folder of each submission so far. The last submission then
/// has the state that it gives.
type Step = fn(&[PathBuf]) -> Result<Option<State>, Refusal>;

struct Scripted {
    /// For each submission: whether it arrives, and whether it seems to.
    submissions: &'static [(bool, bool)],
    /// The last is repeated.
    polls: Vec<Step>,
    state: Mutex<(Vec<PathBuf>, Calls)>,
}

fn away() -> Refusal {
    Refusal { message: "Socket timed out".into(), passing: true }
}

impl Queue for Scripted {
    fn programs(&self) -> &'static [&'static str] {
        &[]
    }

    fn batch(&self) -> (usize, bool) {
        (10, false)
    }

    fn submit(&self, _: &str, tickets: &[(&Ticket, &Needs)]) -> Result<(), Refusal> {
        let (folders, calls) = &mut *self.state.lock().unwrap();
        let (arrives, seems) = self.submissions[calls.submit];
        calls.submit += 1;
        folders.extend(arrives.then(|| tickets[0].0.folder.clone()));
        if seems { Ok(()) } else { Err(away()) }
    }

    fn poll(&self) -> Result<HashMap<String, Seen>, Refusal> {
        let (folders, calls) = &mut *self.state.lock().unwrap();
        calls.poll += 1;
        let state = self.polls[calls.poll.min(self.polls.len()) - 1](folders)?;
        let name = || crate::disk::name(&folders[folders.len() - 1]).to_owned();
        Ok(state
            .map(|state| (name(), Seen { id: "1".into(), state, reason: None }))
            .into_iter()
            .collect())
    }

    fn cancel(&self, _: &[&str]) -> Result<(), Refusal> {
        self.state.lock().unwrap().1.cancel += 1;
        Ok(())
    }

    fn log(&self, ticket: &Ticket) -> PathBuf {
        ticket.folder.join("scheduler.log")
    }

    fn calls(&self) -> Calls {
        self.state.lock().unwrap().1
    }
}

/// Leaves a receipt for an output of `whole`, of which the file system shows `shown` so far.
fn finish(ticket: &Path, whole: &str, shown: &str) {
    let out = ticket.join("work/out");
    fs::create_dir_all(&out).unwrap();
    fs::write(out.join("x"), whole).unwrap();
    let (output, made) =
        (Artifact::read(&out).unwrap().digest(), Made::here("slurm", "cpu".into()));
    fs::write(out.join("x"), shown).unwrap();
    let receipt = serde_json::to_vec(&Receipt::Done {
        output,
        seconds: 0.0,
        made,
        seen: None,
        warning: None,
    })
    .unwrap();
    fs::write(ticket.join(RECEIPT), receipt).unwrap();
}

fn completes(folders: &[PathBuf]) -> Result<Option<State>, Refusal> {
    finish(&folders[folders.len() - 1], "whole", "whole");
    Ok(Some(State::Ended(None)))
}

/// The job's output or its error, and the calls that it took.
fn dispatch(
    submissions: &'static [(bool, bool)],
    polls: Vec<Step>,
    patience: u64,
) -> (Result<String, String>, Calls) {
    let folder = tempfile::tempdir().unwrap();
    let (root, patience) = (folder.path(), Duration::from_millis(patience));
    let workspace = Workspace::open(&Store::at(&root.join("cache")).unwrap()).unwrap();
    let sources = Sources::new(root, &root.join("reports"), &root.join("memo"));
    let (poll, program) = (Duration::from_millis(1), Some("pipe".into()));
    let site = Site {
        poll,
        program,
        file_wait: patience,
        outage: patience,
        ..Site::new(Scheduler::Slurm)
    };
    let queue = Scripted { submissions, polls, state: Mutex::default() };
    let spec = Spec {
        environment: None,
        watch: true,
        pass_env: Vec::new(),
        settings: ().into(),
        variables: [].into(),
        files: Vec::new(),
        parts: [].into(),
        retry_memory: Vec::new(),
        resources: Resources::default(),
    };
    let task = Task {
        is_accepted: false,
        job: JobId(0),
        key: Digest::of("key"),
        stage: "a".into(),
        work: Work::Command { text: "true".into(), env: Vec::new(), tools: Vec::new() },
        spec: Arc::new(spec),
        environment: None,
        inputs: Vec::new(),
        files: Vec::new(),
        fields: Vec::new(),
        force: false,
        first: true,
        umask: None,
    };
    let ((requests, inbox), (news, ended), shared) = (channel(), channel(), Shared::default());
    let ending = std::thread::scope(|scope| {
        let (site, queue, workspace, sources, shared) =
            (&site, &queue, &workspace, &sources, &shared);
        scope.spawn(move || {
            Dispatcher::new(site, queue, workspace, sources, shared, news).run(&inbox)
        });
        requests.send(Request::Start(Box::new(task))).unwrap();
        let ending = ended.recv().unwrap().unwrap().ending;
        drop(requests);
        ending
    });
    let result = match ending {
        Ending::Done(entry) => {
            Ok(fs::read_to_string(workspace.store.path(&entry).join("x")).unwrap())
        }
        Ending::Failed(failure) | Ending::Void(failure) | Ending::Edited(failure) => {
            Err(failure.message)
        }
        Ending::Interrupted => unreachable!("nothing interrupts"),
    };
    (result, queue.calls())
}

const ONCE: &[(bool, bool)] = &[(true, true)];
const AMPLE: u64 = 60_000;

#[test]
fn output_that_shows_late_is_waited_for_and_half_of_it_is_never_kept() {
    let late: Step = |folders| {
        let ticket = folders[0].clone();
        finish(&ticket, "whole", "who");
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(400));
            fs::write(ticket.join("work/out/x"), "whole").unwrap();
        });
        Ok(None)
    };
    assert_eq!(dispatch(ONCE, vec![late], AMPLE).0.unwrap(), "whole");
    let never: Step = |folders| {
        finish(&folders[0], "whole", "who");
        Ok(None)
    };
    assert!(
        dispatch(ONCE, vec![never], 300).0.unwrap_err().ends_with("its output has not appeared")
    );
}

#[test]
fn a_submission_that_seems_to_fail_is_repeated_only_if_it_did() {
    let (result, calls) = dispatch(
        &[(true, false)],
        vec![|_| Err(away()), |_| Ok(Some(State::Running)), completes],
        AMPLE,
    );
    assert_eq!((result.unwrap(), calls.submit), ("whole".into(), 1));
    let (result, calls) =
        dispatch(&[(false, false), (true, true)], vec![|_| Ok(None), completes], AMPLE);
    assert_eq!((result.unwrap(), calls.submit), ("whole".into(), 2));
}

#[test]
fn a_lasting_outage_ends_the_job_and_a_lost_one_resumes_from_its_checkpoint() {
    assert_eq!(
        dispatch(ONCE, vec![|_| Err(away())], 300).0.unwrap_err(),
        "Slurm cannot be reached: Socket timed out"
    );
    let lost: Step = |folders| {
        fs::create_dir_all(folders[0].join("work/checkpoint")).unwrap();
        fs::write(folders[0].join("work/checkpoint/step"), "7").unwrap();
        Ok(Some(State::Lost("NODE_FAIL".into())))
    };
    let resumes: Step = |folders| {
        let step =
            fs::read_to_string(folders[1].join("parcel/checkpoint/step")).unwrap_or_default();
        finish(&folders[1], &step, &step);
        Ok(None)
    };
    assert_eq!(dispatch(&[(true, true); 2], vec![lost, resumes], AMPLE).0.unwrap(), "7");
}

#[test]
fn the_schedulers_reason_stands_beside_the_jobs_own() {
    let killed: Step = |folders| {
        let receipt = Receipt::Failed {
            message: "exit status 137".into(),
            cause: None,
            hint: None,
            void: false,
        };
        fs::write(folders[0].join(RECEIPT), serde_json::to_vec(&receipt).unwrap()).unwrap();
        Ok(super::slurm::parse("pipe-a|0|7|OUT_OF_MEMORY|main|None").map(|it| it.1.state))
    };
    let message = "exit status 137; Slurm: it ran out of memory (OUT_OF_MEMORY)";
    assert_eq!(dispatch(ONCE, vec![killed], AMPLE).0.unwrap_err(), message);
}

#[test]
fn slurms_reason_is_fatal_only_if_it_lasts_and_holds_for_every_partition() {
    let (site, start) = (Site::new(Scheduler::Slurm), Instant::now());
    // Whether the job is held after it has shown these reasons, a minute apart.
    let is_held = |partitions: &str, reasons: &[&str]| {
        let (slurm, mut state) = (Slurm::new(&site), State::Waiting);
        for (minute, reason) in (0..).zip(reasons) {
            let line = format!("pipe-a|0|7|PENDING|{partitions}|{reason}");
            let now = start + Duration::from_secs(60 * minute);
            state = slurm.read(&line, now)["pipe-a.0"].state.clone();
        }
        state != State::Waiting
    };
    for reason in ["QOSMinGRES", "QOSMinCpuNotSatisfied", "MaxMemPerLimit", "PartitionTimeLimit"] {
        assert!(is_held("a", &[reason; 3]), "{reason}");
        assert!(!is_held("a", &[reason; 2]), "{reason}");
        assert!(!is_held("a", &[reason, reason, "Priority", reason, reason]), "{reason}");
        assert!(!is_held("a,b", &[reason; 9]), "{reason}");
    }
    for reason in ["JobHeldAdmin", "launch failure limit exceeded requeued held"] {
        assert!(is_held("a,b", &[reason; 3]), "{reason}");
    }
    for reason in ["InvalidAccount", "QOSGrpCpuLimit", "ReqNodeNotAvail, UnavailableNodes:held1"] {
        assert!(!is_held("a", &[reason; 9]), "{reason}");
    }
}

#[test]
fn a_site_file_gives_each_scheduler_its_own_directives_and_names_a_slip() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let load = |text: &str, scheduler| {
        fs::write(&file, text).unwrap();
        language::site::load(file.path(), scheduler).map_err(|error| error.to_string())
    };
    let text = "account: 0123\ndirectives: ['#SBATCH --qos=long', 'priority = 5']\npoll: 1m\n";
    let (slurm, condor) =
        (load(text, Scheduler::Slurm).unwrap(), load(text, Scheduler::Htcondor).unwrap());
    assert_eq!((slurm.account.unwrap(), slurm.poll.as_secs()), ("0123".into(), 60));
    assert_eq!([slurm.directives, condor.directives], [["--qos=long"], ["priority = 5"]]);
    let message = load("\npartiton: gpu\n", Scheduler::Slurm).unwrap_err();
    assert!(
        message.contains(":2:1: unknown field `partiton`; did you mean `partition`?"),
        "{message}"
    );
}
