//! System calls that a sandbox without an engine may not make. They fail with "Operation not permitted".

use std::collections::BTreeMap;

use libc::c_long;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

/// Calls from `fchmodat2` on are treated as absent: new ones keep arriving that do what is refused below, and
/// x32's numbers lie up there too.
const FIRST_UNKNOWN: u32 = 452;

/// Kernel features that no tool needs and that have often led out of sandboxes.
const RISKY: &[c_long] = &[
    libc::SYS_add_key,
    libc::SYS_bpf,
    libc::SYS_fanotify_init,
    libc::SYS_io_uring_setup,
    libc::SYS_keyctl,
    libc::SYS_open_by_handle_at,
    libc::SYS_perf_event_open,
    libc::SYS_request_key,
    libc::SYS_setns,
    libc::SYS_syslog,
    libc::SYS_unshare,
    libc::SYS_userfaultfd,
];

/// What namespaces would have kept apart, and Landlock does not.
const SHARED_WITH_HOST: &[c_long] = &[
    libc::SYS_socket,
    // The keeper finds a sandbox's processes by their session.
    libc::SYS_setsid,
    // Other processes.
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    libc::SYS_ioprio_set,
    // System V and POSIX IPC.
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
    // Files' attributes. A filter cannot read a path, so these are refused in the sandbox's own folders too.
    libc::SYS_fchmodat,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    libc::SYS_truncate,
];

/// Older spellings of the same, which newer architectures never had.
#[cfg(target_arch = "x86_64")]
const OLD_SPELLINGS: &[c_long] = &[
    libc::SYS_chmod,
    libc::SYS_chown,
    libc::SYS_lchown,
    libc::SYS_utime,
    libc::SYS_utimes,
    libc::SYS_futimesat,
];
#[cfg(not(target_arch = "x86_64"))]
const OLD_SPELLINGS: &[c_long] = &[];

/// A call, the position of an argument, and a test of it that refuses the call.
type Refusal = (c_long, u8, SeccompCmpOp, u64);

pub fn with_namespaces() -> Result<BpfProgram, BackendError> {
    compile(&[], Vec::new(), &[])
}

pub fn without_namespaces(landlock_abi: c_long) -> Result<BpfProgram, BackendError> {
    const FS_IOC_SETFLAGS: u64 = 0x4008_6602;
    const FS_IOC_FSSETXATTR: u64 = 0x401c_5820;
    let mut refusals = vec![
        // A datagram pair could send to any socket that has a path.
        (libc::SYS_socketpair, 0, Ne, libc::AF_UNIX as u64),
        (libc::SYS_socketpair, 1, MaskedEq(0xf), libc::SOCK_DGRAM as u64),
        (libc::SYS_socketpair, 1, MaskedEq(0xf), libc::SOCK_RAW as u64),
        // Times may be set on an open file, as `touch` does, but not by path.
        (libc::SYS_utimensat, 1, Ne, 0),
        (libc::SYS_ioctl, 1, Eq, FS_IOC_SETFLAGS),
        (libc::SYS_ioctl, 1, Eq, FS_IOC_FSSETXATTR),
        (libc::SYS_setpriority, 1, Ne, 0),
    ];
    // An open file's mode may change, unless that locks the owner out, lets others write, or sets an id.
    refusals.extend([0o400, 0o200].map(|bit| (libc::SYS_fchmod, 1, MaskedEq(bit), 0)));
    refusals.extend([0o4000, 0o2000, 0o002].map(|bit| (libc::SYS_fchmod, 1, MaskedEq(bit), bit)));
    let only_on_itself = [
        libc::SYS_prlimit64,
        libc::SYS_setpriority,
        libc::SYS_sched_setaffinity,
        libc::SYS_sched_setattr,
        libc::SYS_sched_setparam,
        libc::SYS_sched_setscheduler,
    ];
    refusals.extend(only_on_itself.map(|call| (call, 0, Ne, 0)));
    // Process -1 is all of the user's processes.
    refusals.push((libc::SYS_kill, 0, Eq, u32::MAX.into()));
    let mut absent = Vec::new();
    if landlock_abi < 3 {
        // These kernels let an open that does not ask to write empty the file.
        let (mask, truncate) = ((libc::O_ACCMODE | libc::O_TRUNC) as u64, libc::O_TRUNC as u64);
        for flags in [truncate, mask] {
            refusals.push((libc::SYS_openat, 2, MaskedEq(mask), flags));
            #[cfg(target_arch = "x86_64")]
            refusals.push((libc::SYS_open, 1, MaskedEq(mask), flags));
        }
        absent.push(libc::SYS_openat2);
    }
    compile(&[SHARED_WITH_HOST, OLD_SPELLINGS].concat(), refusals, &absent)
}

fn compile(
    refused: &[c_long],
    mut refusals: Vec<Refusal>,
    absent: &[c_long],
) -> Result<BpfProgram, BackendError> {
    let new_user = libc::CLONE_NEWUSER as u64;
    refusals.push((libc::SYS_clone, 0, MaskedEq(new_user), new_user));
    let mut rules: BTreeMap<_, _> = RISKY.iter().chain(refused).map(|call| (*call, Vec::new())).collect();
    for (call, argument, test, value) in refusals {
        // The kernel ignores the upper half of an integer, so the filter must too. A pointer counts whole.
        let width =
            if call == libc::SYS_utimensat { SeccompCmpArgLen::Qword } else { SeccompCmpArgLen::Dword };
        let condition = SeccompCondition::new(argument, width, test, value)?;
        rules.entry(call).or_default().push(SeccompRule::new(vec![condition])?);
    }
    let rules = rules.into_iter().map(|(call, rules)| (call as _, rules)).collect();
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?;

    // seccompiler has one verdict and no ranges, so "absent" is answered ahead of its program. A filter cannot
    // read `clone3`'s flags; C libraries fall back to `clone`.
    let step = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut program = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    let tests = absent.iter().chain(&[libc::SYS_clone3]).map(|call| (libc::BPF_JEQ, *call as u32));
    for (test, number) in tests.chain([(libc::BPF_JGE, FIRST_UNKNOWN)]) {
        program.push(step(libc::BPF_JMP | test, 1, number));
        program.push(step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32));
    }
    program.extend(BpfProgram::try_from(filter)?);
    Ok(program)
}
