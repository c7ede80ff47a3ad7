//! Whether a daemon grows as it lives through faults.

use std::{fmt, fs};

use super::STRETCH;

/// A daemon that met fewer faults is still warming up.
const LONG_LIFE: usize = 300;
/// What the allocator and the pools of idle connections vary by.
const SLACK: Sample = Sample { pid: 0, kibibytes: 512, descriptors: 3 };

#[derive(Default)]
pub struct Footprint(Vec<Sample>);

#[derive(Clone, Copy)]
pub struct Sample {
    pid: u32,
    /// Anonymous memory. The rest is the executable's own pages.
    kibibytes: usize,
    descriptors: usize,
}

impl Footprint {
    pub fn measure(&mut self, pid: u32) -> Sample {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let memory = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        let kibibytes = memory.trim_end_matches("kB").trim().parse().unwrap();
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count();
        let sample = Sample { pid, kibibytes, descriptors };
        self.0.push(sample);
        sample
    }

    /// Compares the second quarter of each long life with the last.
    pub fn check(&self) {
        for life in self.0.chunk_by(|a, b| a.pid == b.pid).filter(|life| life.len() * STRETCH >= LONG_LIFE) {
            let quarter = life.len() / 4;
            let (early, late) = (median(&life[quarter..2 * quarter]), median(&life[life.len() - quarter..]));
            println!("Over {} faults, from {early} to {late}", life.len() * STRETCH);
            assert!(late.kibibytes <= early.kibibytes + SLACK.kibibytes, "memory grows");
            assert!(late.descriptors <= early.descriptors + SLACK.descriptors, "descriptors leak");
        }
    }
}

fn median(samples: &[Sample]) -> Sample {
    let of = |field: fn(&Sample) -> usize| {
        let mut values: Vec<_> = samples.iter().map(field).collect();
        values.sort_unstable();
        values[values.len() / 2]
    };
    Sample { kibibytes: of(|it| it.kibibytes), descriptors: of(|it| it.descriptors), ..samples[0] }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} KiB and {} descriptors in process {}", self.kibibytes, self.descriptors, self.pid)
    }
}
