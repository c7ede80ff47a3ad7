//! What a daemon writes to its disk in hours or days, which libfaketime passes in steps. Linux only.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rockpool_testkit::Install;
use rusqlite::Connection;
use tempfile::TempDir;

use super::broker::Broker;
use crate::binary;

pub const DAY_SECONDS: u64 = 86_400;
/// How long Linux leaves a changed page in memory.
pub const WRITE_BACK_SECONDS: u64 = 30;

/// An install with no channel, whose every clock and timer moves ahead when told to.
pub struct Hub {
    pub install: Install,
    clock: TempDir,
    ahead: u64,
}

impl Hub {
    /// `tables` are more of config.toml.
    pub fn new(broker: &Broker, tables: &str) -> Self {
        let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
        assert!(Path::new(&library).exists(), "{library} is missing; run `apt-get install libfaketime`");
        // In memory, so that moving it writes nothing.
        let clock = tempfile::tempdir_in("/dev/shm").unwrap();
        let mut hub = Self { install: Install::new(binary()), clock, ahead: 0 };
        hub.pass(0);
        let settings = [
            ("LD_PRELOAD", library),
            ("FAKETIME_TIMESTAMP_FILE", hub.clock.path().join("offset").display().to_string()),
            ("FAKETIME_NO_CACHE", "1".into()),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "0".into()),
            ("NO_FAKE_STAT", "1".into()),
        ];
        hub.install.env.extend(settings.map(|(name, value)| (name.into(), value)));
        let config = format!(
            "assistant = {{ timezone = 'UTC', provider = 'main' }}
             providers.main = {{ kind = 'anthropic', model = 'unused', api_key = 'unused', base_url = 'http://127.0.0.1:1' }}
             sandbox.backend = 'none'
             [groups.family]\n[mqtt]\n{}\n{tables}",
            broker.url()
        );
        hub.install.write("config.toml", config);
        hub
    }

    pub fn pass(&mut self, seconds: u64) {
        self.ahead += seconds;
        let new = self.clock.path().join("new");
        fs::write(&new, format!("+{}\n", self.ahead)).unwrap();
        fs::rename(new, self.clock.path().join("offset")).unwrap();
    }

    /// Returns once no thread of the daemon runs or waits for the disk, so that the clock never outruns it.
    pub fn rest(&self) {
        let is_busy = |thread: PathBuf| {
            let stat = fs::read_to_string(thread.join("stat")).unwrap_or_default();
            stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with(['R', 'D']))
        };
        let threads = format!("/proc/{}/task", self.install.pid());
        while fs::read_dir(&threads).unwrap().flatten().any(|it| is_busy(it.path())) {
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    pub fn database(&self) -> PathBuf {
        self.install.home().join("data/rockpool.db")
    }

    /// The size of the database, once its log is in it.
    pub fn kept_bytes(&self) -> u64 {
        checkpoint(&self.database());
        self.database().metadata().unwrap().len()
    }

    /// What the daemon writes during `work`, with the checkpoint that it still owes for that.
    pub fn written_during(&mut self, work: impl FnOnce(&mut Self)) -> u64 {
        let (pid, database) = (self.install.pid().to_string(), self.database());
        checkpoint(&database);
        write_back(&database);
        let before = written(&pid);
        work(self);
        self.rest();
        let ours = written("self");
        checkpoint(&database);
        let all = written(&pid) - before + written("self") - ours;
        assert!(all > 0, "nothing was counted; set TMPDIR to a folder on a disk");
        all
    }
}

/// Does what the kernel would have done in the time that was skipped. A page that changes again then counts again.
pub fn write_back(database: &Path) {
    for file in fs::read_dir(database.parent().unwrap()).unwrap().flatten().filter(|it| it.path().is_file()) {
        // A temporary one may be gone.
        File::open(file.path()).and_then(|it| it.sync_data()).ok();
    }
}

fn checkpoint(database: &Path) {
    let sql = "PRAGMA wal_checkpoint(RESTART)";
    assert!(!Connection::open(database).unwrap().query_row(sql, (), |row| row.get::<_, bool>(0)).unwrap());
}

/// The kernel's count of what a process has caused to be written. The file system's own journal is not in it.
pub fn written(process: &str) -> u64 {
    let io = fs::read_to_string(format!("/proc/{process}/io")).unwrap();
    io.lines().find_map(|it| it.strip_prefix("write_bytes: ")).unwrap().parse().unwrap()
}

pub fn megabytes_a_day(bytes: u64, seconds: u64) -> f64 {
    bytes as f64 / 1e6 * DAY_SECONDS as f64 / seconds as f64
}
