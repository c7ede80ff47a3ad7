//! The proxy as a sandbox sees it: over a real link, in front of a scripted loopback server.

#![cfg(test)]

mod config;
mod failures;
mod link;
mod recordings;
mod translation;
mod web;
mod world;
