//! Leaving outputs safe when a sensor fails, or a thermostat stops working.
//!
//! `regulation` works out from the procedures' files which sensors each relies on, and `switching` which outputs it
//! switches both ways. `planned` keeps that as rows. `health` judges one sensor, `sensors` acts on those that fail or
//! are back, `outputs` makes the calls that leave outputs safe, and `barred` keeps runs from undoing those.
//! `stopping` leaves them safe at a shutdown and at the emergency stop.

pub(super) mod barred;
mod health;
pub(super) mod outputs;
pub(super) mod planned;
pub(super) mod regulation;
pub(super) mod sensors;
mod stopping;
pub(super) mod switching;
