//! What goes wrong during the drill: with processes, the database, GitHub and the model.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rustix::process::Signal;
use tokio::process::{Child, Command};

use crate::support::wait::Hold;
use crate::support::{ANY_ROLE, Answer, Fault, Service, World};

/// Twice the lease, so that another worker has the task by then.
const FREEZE: Duration = Duration::from_secs(6);
/// Past the timeout for a request to GitHub.
const HANG: Duration = Duration::from_secs(4);

const READS: [&str; 6] = [
    "pulls/list",
    "pulls/get",
    "pulls/list-reviews",
    "checks/list-for-ref",
    "git/fetch",
    "apps/create-installation-access-token",
];
const WRITES: [&str; 4] = ["pulls/create-review", "pulls/submit-review", "checks/create", "checks/update"];

pub struct Faults<'a> {
    world: &'a World,
    workers: Vec<Service>,
    /// When each frozen process is to go on, by its index.
    frozen: BTreeMap<usize, Instant>,
    hanging: Vec<(Hold, Instant)>,
    /// The command that is restarting the database, while events go on arriving.
    restart: Option<Child>,
    pub tally: BTreeMap<&'static str, usize>,
}

impl<'a> Faults<'a> {
    pub fn new(world: &'a World, workers: Vec<Service>) -> Self {
        world.model.thinks_for(Duration::from_millis(100));
        Self {
            world,
            workers,
            frozen: BTreeMap::new(),
            hanging: Vec::new(),
            restart: None,
            tally: BTreeMap::new(),
        }
    }

    /// The web process comes first.
    pub fn processes(&self) -> Vec<&Service> {
        std::iter::once(&self.world.service).chain(&self.workers).collect()
    }

    pub async fn strike(&mut self, dice: &mut StdRng) {
        self.recover(Instant::now()).await;
        let World { github, model, .. } = self.world;
        let (read, write) = (*READS.choose(dice).unwrap(), *WRITES.choose(dice).unwrap());
        let (any, times) = (if dice.random() { read } else { write }, dice.random_range(1..=4));
        let (victim, worker) = (dice.random_range(0..=self.workers.len()), dice.random_range(0..3) + 1);
        let mut hold = || {
            self.hanging.push((Hold::default(), Instant::now() + HANG));
            self.hanging[self.hanging.len() - 1].0.clone()
        };
        let (fault, ()) = match dice.random_range(0..40) {
            0..=2 => ("GitHub errors", github.fail_times(any, times, Fault::Html(502))),
            3..=6 => ("writes applied and failed", github.fail_once(write, Fault::AppliedThen502)),
            7 => (
                "GitHub throttles",
                github.fail_once(write, Fault::SecondaryLimit { status: 403, seconds: 2 }),
            ),
            8 => ("GitHub hangs", github.fail_once(any, Fault::Hang(hold()))),
            9..=10 => {
                ("writes applied and unanswered", github.fail_once(write, Fault::AppliedThenHang(hold())))
            }
            11..=12 => ("model errors", model.answers_times(ANY_ROLE, 4 * times, Answer::Error(500))),
            13 => ("model throttles", model.answers_times(ANY_ROLE, times, Answer::Error(429))),
            14 => ("model hangs", model.hangs(times)),
            15..=16 => ("kills", self.kill(victim).await),
            17..=18 => ("freezes", self.freeze(worker.min(self.workers.len())).await),
            19 if !self.workers.is_empty() => ("database restarts", self.restart_postgres().await),
            _ => return,
        };
        *self.tally.entry(fault).or_default() += 1;
    }

    /// Ends every fault. What the model was told to do wrong runs out by itself.
    pub async fn relent(&mut self) {
        self.world.github.recover();
        self.await_database().await;
        self.recover(Instant::now() + FREEZE).await;
        tokio::time::sleep(Duration::from_secs(2)).await;
        self.recover(Instant::now()).await;
    }

    async fn recover(&mut self, now: Instant) {
        self.hanging.extract_if(.., |(_, until)| *until <= now).for_each(|(hold, _)| hold.release());
        for (index, _) in self.frozen.extract_if(.., |_, until| *until <= now).collect::<Vec<_>>() {
            self.processes()[index].signal(Signal::CONT);
        }
        // One that starts while the database is down exits, and an init system would start it again.
        for worker in &self.workers {
            if worker.exit_status().is_some_and(|status| status.code() == Some(2)) {
                worker.kill();
                worker.spawn();
            }
        }
    }

    async fn kill(&mut self, index: usize) {
        self.frozen.remove(&index);
        if index == 0 {
            self.world.kill();
            self.await_database().await;
            self.world.start_service().await;
        } else {
            self.processes()[index].kill();
            self.processes()[index].spawn();
        }
    }

    async fn freeze(&mut self, index: usize) {
        self.processes()[index].signal(Signal::STOP);
        let until = *self.frozen.entry(index).or_insert(Instant::now() + FREEZE);
        // The only process takes the webhooks too, and the drill would wait on it.
        if index == 0 {
            tokio::time::sleep_until(until.into()).await;
            self.recover(until).await;
        }
    }

    async fn restart_postgres(&mut self) {
        self.await_database().await;
        let command = std::env::var("TEST_POSTGRES_RESTART").unwrap();
        self.restart = Some(Command::new("sh").args(["-c", &command]).spawn().unwrap());
    }

    async fn await_database(&mut self) {
        if let Some(mut restart) = self.restart.take() {
            assert!(restart.wait().await.unwrap().success());
        }
    }
}
