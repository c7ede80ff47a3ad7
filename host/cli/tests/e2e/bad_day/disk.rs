//! A group that fills the disk, and a disk that is full.
