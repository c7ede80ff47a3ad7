//! The Slack channel through the real executable.
