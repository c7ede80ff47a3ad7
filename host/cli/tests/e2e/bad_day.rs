//! An ordinary bad day: outages, a full disk, damaged and older data, bursts. Nothing may be lost at default settings.

mod budgets;
mod damage;
mod disk;
mod events;
mod notices;
mod outages;
mod processes;
mod stores;
