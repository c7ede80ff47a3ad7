//! The proxy as a sandbox sees it: over a real link, in front of a scripted loopback server.

#![cfg(test)]

mod config;
mod failures;
mod fitting;
mod link;
mod recordings;
mod translation;
mod usage;
mod web;
mod world;
