//! Devices by name, with their state and history.
