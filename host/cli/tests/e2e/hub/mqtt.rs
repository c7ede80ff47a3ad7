//! Devices on a real broker.
