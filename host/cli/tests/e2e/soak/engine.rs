//! A Docker of the test's own, which it may stop and kill.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rockpool_testkit::eventually;
use tempfile::TempDir;

/// In its own namespaces it can touch no network, socket or process of the machine's Docker. Their first process
/// is a shell that reads our commands, so everything in them ends when the test does, however that is.
pub struct Engine {
    shell: Child,
    folder: TempDir,
    is_up: bool,
}

impl Engine {
    /// It sees only the file systems that are mounted by now.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut shell = Command::new("unshare");
        shell.args(["--net", "--pid", "--fork", "--mount-proc", "sh"]).current_dir(&folder);
        let mut engine = Self { shell: shell.stdin(Stdio::piped()).spawn().unwrap(), folder, is_up: false };
        engine.tell("mount -t tmpfs run /run || exit; echo {} >config.json");
        // Apart from dockerd, as under systemd.
        engine.tell(r#"echo 'disabled_plugins = ["cri", "opt"]' >containerd.toml"#);
        engine.tell(r#"containerd --config containerd.toml --root "$PWD/containerd" </dev/null >containerd.log 2>&1 &"#);
        engine.start();
        engine
    }

    pub fn address(&self) -> String {
        format!("unix://{}", self.path("docker.sock").display())
    }

    /// Unless it is up.
    pub fn start(&mut self) {
        if std::mem::replace(&mut self.is_up, true) {
            return;
        }
        self.tell(&format!(
            "dockerd --host {} --config-file config.json --data-root \"$PWD/data\" --storage-driver vfs \
             --containerd /run/containerd/containerd.sock \
             --bridge none --iptables=false --ip-forward=false </dev/null >log 2>&1 &",
            self.address()
        ));
        eventually("the test's own dockerd to answer", || self.docker(&["version"]).is_some());
    }

    /// After `KILL`, its containers go on running.
    pub fn stop(&mut self, signal: &str) {
        self.is_up = false;
        self.tell(&format!("kill -{signal} $!; wait $! 2>/dev/null; : >stopped"));
        eventually("dockerd to end", || std::fs::remove_file(self.path("stopped")).is_ok());
    }

    /// The containers' names. There are none to be had while it is down.
    pub fn running(&self) -> Vec<String> {
        let listing = self.docker(&["ps", "--format", "{{.Names}}"]).unwrap_or_default();
        let mut names: Vec<_> = listing.lines().map(String::from).collect();
        names.sort();
        names
    }

    /// Its output, if it succeeded.
    pub fn docker(&self, arguments: &[&str]) -> Option<String> {
        let output =
            Command::new("docker").args(["--host", &self.address()]).args(arguments).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }

    fn tell(&self, line: &str) {
        writeln!(self.shell.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // Waiting closes its input.
        self.shell.wait().ok();
        if std::thread::panicking() {
            eprintln!(
                "--- dockerd's log ---\n{}",
                std::fs::read_to_string(self.path("log")).unwrap_or_default()
            );
        }
    }
}
