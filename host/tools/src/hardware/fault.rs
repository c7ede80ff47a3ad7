//! A device's line in `status`.

use rockpool_supervisor::jobs::Jobs;

use super::Kind;
use crate::sources::HARDWARE;

pub struct Fault {
    jobs: Jobs,
    source: String,
    shown: Option<String>,
}

impl Fault {
    pub fn new(jobs: &Jobs, kind: Kind, name: &str) -> Self {
        Self { jobs: jobs.clone(), source: Self::source(kind, name), shown: None }
    }

    pub fn source(kind: Kind, name: &str) -> String {
        format!("{HARDWARE}{kind} {name}")
    }

    /// Only a change is written and logged, however often a device is tried.
    pub fn set(&mut self, error: Option<&anyhow::Error>) {
        let problem = error.map(|it| format!("{it:#}"));
        if problem != self.shown {
            self.jobs.health(&self.source, problem.clone());
            self.shown = problem;
        }
    }

    /// For a device that is gone from the config, rather than mended.
    pub fn forget(jobs: &Jobs, kind: Kind, name: &str) {
        forget(jobs, &Self::source(kind, name));
    }

    pub fn forget_all(jobs: &Jobs) {
        forget(jobs, &format!("{HARDWARE}*"));
    }
}

fn forget(jobs: &Jobs, pattern: &str) {
    if let Err(error) = jobs.store().write(|tx| tx.forget_faults(pattern)) {
        tracing::error!("{error:#}");
    }
}
