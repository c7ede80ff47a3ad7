//! What starts runs.
//!
//! `hearing` takes each `event` to the procedures that listen for it, and `decision` says what it comes to. `floods`
//! and `repeats` hold back what comes too often, or twice. A trigger that fires once has a `latch` for each source,
//! which `latches` stores and `holds` judges again. `clocks` has cron and the sun. `watching` is the loop for what no
//! event announces. It goes by `recent`, which is what was lately heard, and `links`, which is what can be heard.

mod clocks;
mod decision;
pub(super) mod event;
mod floods;
mod hearing;
mod holds;
pub(super) mod latch;
pub(super) mod latches;
pub(super) mod links;
pub(super) mod recent;
pub(super) mod repeats;
pub(super) mod watching;
