//! What happens in a child between `fork` and `exec`. All of this crate's unsafe code is here.
//!
//! The parent may have other threads, so these steps must not allocate or lock. Each is a plain system call
//! on values that were made before the fork.
#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::io;

use rustix::process::{self, Resource, Rlimit};
use tokio::process::Command;

use crate::Config;

/// Room for the user's other programs to grow: the kernel counts processes by user, not by sandbox.
const SPARE_PROCESSES: u64 = 2048;

/// A command that inherits nothing, in a session of its own, with the limits that the kernel holds by itself.
pub fn command(program: impl AsRef<OsStr>, config: &Config) -> Command {
    let processes = process_ceiling(config);
    let memory = cfg!(target_os = "linux").then(|| config.memory_bytes());
    let limits = [(Resource::Core, Some(0)), (Resource::Data, memory), (Resource::Nproc, processes)];
    let mut command = Command::new(program);
    command.env_clear();
    before_exec(&mut command, move || {
        process::setsid()?;
        for (resource, wanted) in limits {
            if let Some(wanted) = wanted {
                let limit = Some(wanted.min(process::getrlimit(resource).maximum.unwrap_or(u64::MAX)));
                process::setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
            }
        }
        // With no processor limit, a busy tool at least gives way to the daemon.
        process::nice(5)?;
        #[cfg(target_os = "linux")]
        linux::inherit_nothing()?;
        Ok(())
    });
    command
}

/// Only for the steps in this file, which is what makes it safe.
fn before_exec(command: &mut Command, step: impl FnMut() -> io::Result<()> + Send + Sync + 'static) {
    // SAFETY: every step only makes system calls; see the top of this file.
    unsafe { command.pre_exec(step) };
}

/// The kernel's limit on the processes of a sandbox's user, which keeps a flood from filling the machine's table.
pub fn process_ceiling(config: &Config) -> Option<u64> {
    Some(threads_on_machine()? + SPARE_PROCESSES + u64::from(config.processes))
}

fn threads_on_machine() -> Option<u64> {
    let load = std::fs::read_to_string("/proc/loadavg").ok()?;
    load.split_once('/')?.1.split(' ').next()?.parse().ok()
}

#[cfg(target_os = "linux")]
pub mod linux {
    use std::os::fd::{AsRawFd, OwnedFd};

    use rustix::io::{FdFlags, fcntl_setfd};
    use rustix::process::{Gid, Uid};
    use rustix::thread::{self, CapabilitiesSecureBits, CapabilitySet, CapabilitySets};
    use seccompiler::BpfProgram;

    use super::{Command, before_exec, io, process};
    use crate::owner;

    pub(super) fn inherit_nothing() -> io::Result<()> {
        // Whatever started the daemon may have left it open files. Kernels before 5.11 lack this call.
        // SAFETY: it takes no pointer, and closes nothing before `exec`.
        unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
        // Orphans then go to the runner, as they would to a container's first process.
        Ok(process::set_child_subreaper(Some(process::getpid()))?)
    }

    /// Leaves `file` open in the child, under the same number.
    pub fn pass(command: &mut Command, file: OwnedFd) {
        before_exec(command, move || Ok(fcntl_setfd(&file, FdFlags::empty())?));
    }

    /// The kernel's Landlock version, or less than 1 without one.
    pub fn landlock_abi() -> libc::c_long {
        const ASK_VERSION: u32 = 1;
        // SAFETY: with this flag the kernel wants a null pointer and reads nothing.
        unsafe {
            libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0usize, ASK_VERSION)
        }
    }

    pub fn confine(command: &mut Command, ruleset: OwnedFd, filter: BpfProgram) {
        before_exec(command, move || {
            if owner::is_root() {
                leave_root()?;
            }
            thread::set_no_new_privs(true)?;
            // SAFETY: it takes no pointer, and the closure keeps `ruleset` open.
            if unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) } != 0 {
                return Err(io::Error::last_os_error());
            }
            seccompiler::apply_filter(&filter).map_err(|_| io::Error::last_os_error())
        });
    }

    /// Becomes the unprivileged user. With no mount namespace, the way to its folders leads through root's
    /// private home, so it keeps one capability to pass there. Landlock still decides what it may open.
    fn leave_root() -> io::Result<()> {
        let (user, group) = (Uid::from_raw(owner::UNPRIVILEGED), Gid::from_raw(owner::UNPRIVILEGED));
        // Root in a container usually has only the broader of the two.
        let narrow = thread::capabilities(None)?.permitted.contains(CapabilitySet::DAC_READ_SEARCH);
        let kept = if narrow { CapabilitySet::DAC_READ_SEARCH } else { CapabilitySet::DAC_OVERRIDE };
        thread::set_capabilities_secure_bits(CapabilitiesSecureBits::NO_SETUID_FIXUP)?;
        thread::set_thread_groups(&[])?;
        thread::set_thread_res_gid(group, group, group)?;
        thread::set_thread_res_uid(user, user, user)?;
        thread::set_capabilities(
            None,
            CapabilitySets { effective: kept, permitted: kept, inheritable: kept },
        )?;
        Ok(thread::configure_capability_in_ambient_set(kept, true)?)
    }
}
