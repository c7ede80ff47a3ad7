//! Home Assistant, as a stand-in.
