//! Devices, and the procedures that watch and switch them.

mod charts;
mod devices;
mod examples;
mod home_assistant;
mod manage;
mod mqtt;
mod steps;
mod triggers;
mod values;
