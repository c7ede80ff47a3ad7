//! Bursts of events, and devices and brokers that fail.
