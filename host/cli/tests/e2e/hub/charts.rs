//! Pictures of what a device has reported.
