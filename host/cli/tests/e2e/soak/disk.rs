//! A small file system under an install's home, which can be filled.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;

use rockpool_testkit::Install;
use rusqlite::Connection;

use crate::sandboxes::place::succeeds;

pub struct Disk(PathBuf);

impl Disk {
    /// Hides what the home held but its config. Drop this after the install.
    pub fn under(install: &Install) -> Self {
        let config = install.read("config.toml").unwrap();
        succeeds(
            Command::new("mount")
                .args(["-t", "tmpfs", "-o", "size=96m,mode=700", "home"])
                .arg(install.home()),
        );
        install.write("config.toml", config);
        Self(install.home().into())
    }

    /// The daemon still has its ballast to give up.
    pub fn crowd(&self) {
        self.fill_after("PRAGMA wal_checkpoint(TRUNCATE)");
    }

    /// The database goes on working for as long as it can write over its old log.
    pub fn fill(&self) {
        self.take_ballast();
        self.fill_after("PRAGMA wal_checkpoint(RESTART)");
    }

    /// Leaves the database no room either.
    pub fn fill_to_the_brim(&self) {
        self.take_ballast();
        self.crowd();
    }

    /// As a program would that takes whatever comes free.
    fn take_ballast(&self) {
        fs::remove_file(self.0.join("data/reserve")).ok();
    }

    fn fill_after(&self, checkpoint: &str) {
        self.assert_mounted();
        self.empty();
        self.database().execute_batch(checkpoint).unwrap();
        let error =
            io::copy(&mut io::repeat(0), &mut File::create(self.0.join("filler")).unwrap()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
    }

    /// As a new machine's would be.
    pub fn wipe(&self) {
        self.assert_mounted();
        for entry in self.0.read_dir().unwrap() {
            let path = entry.unwrap().path();
            if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.unwrap();
        }
    }

    /// Nothing but the file system that was mounted for this test may be filled or wiped.
    fn assert_mounted(&self) {
        let [home, around] = [&self.0, self.0.parent().unwrap()].map(|it| it.metadata().unwrap().dev());
        assert_ne!(home, around, "the home has no file system of its own");
    }

    pub fn database(&self) -> Connection {
        Connection::open(self.0.join("data/rockpool.db")).unwrap()
    }

    pub fn empty(&self) {
        File::create(self.0.join("filler")).unwrap();
    }

    /// Copies the database and the log to a folder that outlasts the test.
    pub fn keep(&self) -> PathBuf {
        let kept = tempfile::Builder::new().prefix("rockpool-soak-").tempdir().unwrap().keep();
        for name in ["rockpool.db", "rockpool.db-wal", "rockpool.log"] {
            fs::copy(self.0.join("data").join(name), kept.join(name)).ok();
        }
        kept
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        Command::new("umount").arg("--lazy").arg(&self.0).status().ok();
        fs::remove_dir(&self.0).ok();
    }
}
