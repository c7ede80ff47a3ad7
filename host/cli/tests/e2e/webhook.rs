//! The Webhook channel through the real executable.
