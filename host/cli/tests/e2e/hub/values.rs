//! What conditions and templates can name.
