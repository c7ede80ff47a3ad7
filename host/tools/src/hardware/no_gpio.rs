//! Takes the place of gpio.rs in a build that has no GPIO. No line is ever found.

use anyhow::{Result, bail, ensure};

use super::config::Pull;

pub enum Line {}
pub type Held = Line;
pub type Watched = Line;

impl Line {
    pub fn find(_chip: Option<&str>, _line: &str) -> Result<Self> {
        ensure!(cfg!(target_os = "linux"), "a pin on a GPIO chip needs Linux; use a serial board here");
        bail!("this build has no GPIO; build Rockpool with the Cargo feature `hardware`")
    }

    pub fn holder(&self) -> Result<Option<String>> {
        match *self {}
    }

    pub fn output(&self, _level: bool, _active_low: bool) -> Result<Held> {
        match *self {}
    }

    pub fn input(&self, _pull: Pull, _active_low: bool) -> Result<Held> {
        match *self {}
    }

    pub fn watch(&self, _pull: Pull, _active_low: bool) -> Result<Watched> {
        match *self {}
    }

    pub fn read(&self) -> Result<bool> {
        match *self {}
    }

    pub fn write(&self, _level: bool) -> Result<()> {
        match *self {}
    }

    pub async fn edge(&self) -> Result<bool> {
        match *self {}
    }
}
