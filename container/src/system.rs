//! The parts of the host's system that a sandbox without an image reads.

use std::path::{Path, PathBuf};

use crate::plan::{Bind, Home, Label};

const PROGRAMS: [&str; 6] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
/// Named one by one: the rest of `/etc` may hold secrets.
const SETTINGS: [&str; 9] = [
    "/etc/alternatives",
    "/etc/ca-certificates",
    "/etc/group",
    "/etc/ld.so.cache",
    "/etc/passwd",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
];

#[derive(Default)]
pub struct System {
    pub binds: Vec<Bind>,
    /// Links to make again inside, such as `/bin` to `usr/bin`.
    pub links: Vec<(&'static str, PathBuf)>,
    /// Where the binds would show a home that lies under a system folder. These must be covered.
    pub hidden: Vec<PathBuf>,
}

impl System {
    pub fn of_host(home: &Home) -> Self {
        let mut system = Self::default();
        for path in PROGRAMS.into_iter().chain(SETTINGS) {
            let Ok(source) = Path::new(path).canonicalize() else { continue };
            if PROGRAMS.contains(&path) && path != "/usr" && source.starts_with("/usr") {
                system.links.push((path, source));
                continue;
            }
            if let Ok(rest) = home.root.strip_prefix(&source) {
                system.hidden.push(Path::new(path).join(rest));
            }
            system.binds.push(Bind { source, target: path.into(), writable: false, label: Label::Keep });
        }
        system
    }
}
