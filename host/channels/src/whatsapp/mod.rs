//! WhatsApp, as a linked device or through the official Cloud API. Both write the same markup.

pub mod cloud;
#[cfg(feature = "whatsapp")]
pub mod linked;
mod markup;
