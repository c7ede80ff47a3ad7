//! A module for each chat platform, and the rendering they share.

pub mod markdown;
pub mod telegram;
pub mod terminal;
pub mod whatsapp;
