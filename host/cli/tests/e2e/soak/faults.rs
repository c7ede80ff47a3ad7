//! Which faults come, and what each does.

use std::iter::repeat_n;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rockpool_testkit::{Fault, Reply, eventually};

use super::{Clock, Soak};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    DaemonKilled,
    ContainerKilled,
    EngineRestarted,
    ProviderError,
    PlatformError,
    DiskFull,
    ClockJump,
    ProviderOutage,
    PlatformOutage,
    RowDamaged,
    BackupRestored,
    DatabasePutBack,
}

/// Of each [`DECK`] faults.
pub const SHARES: [(Kind, usize); 12] = [
    (Kind::DaemonKilled, 3),
    (Kind::ContainerKilled, 6),
    (Kind::EngineRestarted, 2),
    (Kind::ProviderError, 11),
    (Kind::PlatformError, 10),
    (Kind::DiskFull, 5),
    (Kind::ClockJump, 6),
    (Kind::ProviderOutage, 1),
    (Kind::PlatformOutage, 1),
    (Kind::RowDamaged, 3),
    (Kind::BackupRestored, 1),
    (Kind::DatabasePutBack, 1),
];
const DECK: usize = 50;
/// In seconds, either way from the true time.
pub const FURTHEST_JUMP: i64 = 400 * 86_400;

/// The daemon is ended only near the start and the middle, so that two daemons each live through about 40 %.
pub fn plan(count: usize, random: &mut Rng) -> Vec<Kind> {
    assert!(count > 0 && count.is_multiple_of(DECK), "the number of faults must be a multiple of {DECK}");
    let all = SHARES.into_iter().flat_map(|(kind, share)| repeat_n(kind, share * count / DECK));
    let ends_it = [Kind::DaemonKilled, Kind::BackupRestored, Kind::DatabasePutBack];
    let (mut kills, mut plan): (Vec<_>, Vec<_>) = all.partition(|kind| ends_it.contains(kind));
    random.shuffle(&mut kills);
    random.shuffle(&mut plan);
    for (index, kill) in kills.into_iter().enumerate() {
        plan.insert(index % 2 * plan.len() / 2 + random.usize(..count / 12), kill);
    }
    plan
}

impl Soak {
    /// It has a generator of its own, so that what it finds here can't change the faults that follow.
    pub fn inject(&mut self, kind: Kind, mut random: Rng) {
        match kind {
            Kind::DaemonKilled => {
                let pid = self.world.pid();
                self.world.kill();
                Clock::clean_up_after(pid);
                // It does not start on a full disk.
                self.disk.empty();
                self.world.start();
            }
            Kind::ContainerKilled => {
                let mut kill = |soak: &Self| {
                    random
                        .choice(soak.engine.running())
                        .and_then(|id| soak.engine.docker(&["kill", &id]))
                        .is_some()
                };
                if !kill(self) {
                    self.end_outages();
                    eventually("a container to kill", || kill(self));
                }
            }
            Kind::EngineRestarted => {
                self.engine.start();
                self.engine.stop(if random.bool() { "TERM" } else { "KILL" });
            }
            Kind::ProviderError if random.u8(..7) == 0 => self.traffic.refuse_a_request(),
            Kind::ProviderError => self.world.model.will(random.choice([
                Reply::error(401, "invalid x-api-key"),
                Reply::error(429, "slow down").header("retry-after", "1"),
                Reply::error(500, "internal error"),
                Reply::error(529, "overloaded"),
                Reply::text("Half an ans").cut_off(),
                Reply::shell("echo cut off >> effects; echo cut off >> effects").cut_off(),
            ])),
            Kind::PlatformError => {
                let faults = [
                    ("getUpdates", Fault::Status(502, "Bad Gateway")),
                    ("getUpdates", Fault::DropAfterAccept),
                    ("sendMessage", Fault::Status(403, "Forbidden: bot was kicked")),
                    ("sendMessage", Fault::Status(500, "Internal Server Error")),
                    ("sendMessage", Fault::Status(503, "Service Unavailable")),
                    ("sendMessage", Fault::RetryAfter(1)),
                    ("sendMessage", Fault::DropAfterAccept),
                ];
                let (method, fault) = random.choice(faults).unwrap();
                self.world.telegram.fail(method, [fault]);
            }
            Kind::DiskFull => match random.u8(..3) {
                0 => self.disk.crowd(),
                1 => self.disk.fill(),
                _ => self.disk.fill_to_the_brim(),
            },
            Kind::ClockJump => {
                let reach = random.choice([60, 3600, 3 * 86_400, FURTHEST_JUMP]).unwrap();
                self.clock.set(random.i64(-reach..=reach));
            }
            Kind::ProviderOutage => match random.choice([None, Some(429), Some(500), Some(529)]).unwrap() {
                Some(status) => {
                    self.world.model.fail_all(Some(Reply::error(status, "try again later")));
                    self.live_through_outage(&mut random);
                    self.world.model.fail_all(None);
                }
                None => {
                    self.world.model.go_offline();
                    self.live_through_outage(&mut random);
                    self.world.model.come_back();
                }
            },
            Kind::PlatformOutage => match random.choice([None, Some(502), Some(503)]).unwrap() {
                Some(status) => {
                    self.world.telegram.fail_all(Some(Fault::Status(status, "Unavailable")));
                    self.live_through_outage(&mut random);
                    self.world.telegram.fail_all(None);
                }
                None => {
                    self.world.telegram.go_offline();
                    self.live_through_outage(&mut random);
                    self.world.telegram.come_back();
                }
            },
            Kind::RowDamaged => self.damage_a_row(&mut random),
            Kind::BackupRestored => self.restore_a_backup(&mut random),
            Kind::DatabasePutBack => self.put_a_database_back(&mut random),
        }
    }

    /// People go on writing, and tasks fall due.
    fn live_through_outage(&mut self, random: &mut Rng) {
        const STEPS: u32 = 4;
        let began = Instant::now();
        self.end_outages();
        for step in 1..=STEPS {
            self.traffic.post(&self.world, random);
            if step % 2 == 1 {
                self.traffic.add_task(&self.world, random);
            }
            while began.elapsed() < self.outage * step / STEPS {
                self.traffic.answer_prompts(&self.world);
                std::thread::sleep(Duration::from_millis(100));
            }
        }
    }

    pub fn end_outages(&mut self) {
        self.disk.empty();
        self.engine.start();
    }
}
