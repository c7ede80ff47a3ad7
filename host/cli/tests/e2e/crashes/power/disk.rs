//! An ext4 image under an install's home, which can lose all that was not synced.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rockpool_testkit::Install;
use rustix::fs::{major, minor};
use rustix::ioctl::{Opcode, Setter, ioctl, opcode};
use tempfile::TempDir;

use crate::sandboxes::place::succeeds;

/// From the kernel's `include/uapi/linux/ext4.h`.
const EXT4_IOC_SHUTDOWN: Opcode = opcode::read::<u32>(b'X', 125);
const EXT4_GOING_FLAGS_NOLOGFLUSH: u32 = 2;
/// The journal is not written by a timer, and a file that replaces another is not flushed as a favour.
const OPTIONS: &str = "loop,commit=600,noauto_da_alloc";

pub struct Disk {
    home: PathBuf,
    /// Holds the image.
    folder: TempDir,
}

impl Disk {
    /// Hides what the home held but its config. Drop this after the install.
    pub fn under(install: &Install) -> Self {
        let config = install.read("config.toml").unwrap();
        let disk = Self { home: install.home().into(), folder: image_folder() };
        File::create_new(disk.image()).unwrap().set_len(128 << 20).unwrap();
        succeeds(
            Command::new("mkfs.ext4").args(["-q", "-b", "4096", "-E", "lazy_journal_init"]).arg(disk.image()),
        );
        disk.mount();
        succeeds(Command::new("chmod").arg("700").arg(&disk.home));
        install.write("config.toml", config);
        disk.sync();
        disk
    }

    pub fn device(&self) -> u64 {
        self.open().metadata().unwrap().dev()
    }

    /// For what the test itself wrote.
    pub fn sync(&self) {
        rustix::fs::syncfs(self.open()).unwrap();
    }

    /// Nothing more reaches the image, not even the journal. Whatever uses the disk must be dead or frozen.
    pub fn lose_power(&self) {
        // SAFETY: this request reads one `u32`, and `open` has made sure of the file system.
        #[expect(unsafe_code, reason = "no library wraps this request")]
        unsafe {
            ioctl(self.open(), Setter::<EXT4_IOC_SHUTDOWN, u32>::new(EXT4_GOING_FLAGS_NOLOGFLUSH)).unwrap();
        }
    }

    /// Mounts a copy of the image, since another test's mount namespace may keep the dead file system alive.
    pub fn power_up(&mut self) {
        succeeds(Command::new("umount").arg("--lazy").arg(&self.home));
        let next = image_folder();
        succeeds(Command::new("cp").arg("--sparse=always").arg(self.image()).arg(next.path()));
        self.folder = next;
        self.mount();
    }

    fn mount(&self) {
        succeeds(Command::new("mount").args(["-t", "ext4", "-o", OPTIONS]).arg(self.image()).arg(&self.home));
    }

    fn image(&self) -> PathBuf {
        self.folder.path().join("image")
    }

    /// The home, if it is on this test's own image and on no other disk.
    fn open(&self) -> File {
        let home = File::open(&self.home).unwrap();
        let device = home.metadata().unwrap().dev();
        let backing = format!("/sys/dev/block/{}:{}/loop/backing_file", major(device), minor(device));
        let backing = fs::read_to_string(backing).unwrap_or_default();
        assert_eq!(Path::new(backing.trim_end()), self.image(), "the home is not on the test's image");
        home
    }
}

/// In memory, so that a sync waits for no real disk.
fn image_folder() -> TempDir {
    let shared_memory = Path::new("/dev/shm").canonicalize().unwrap();
    tempfile::Builder::new().prefix("rockpool-disk-").tempdir_in(shared_memory).unwrap()
}

impl Drop for Disk {
    fn drop(&mut self) {
        Command::new("umount").arg("--lazy").arg(&self.home).status().ok();
        fs::remove_dir(&self.home).ok();
    }
}
