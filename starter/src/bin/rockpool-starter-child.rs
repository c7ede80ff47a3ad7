//! Takes the place of `rockpool starter-model <dir>` in this crate's tests.

use anyhow::{Context, Result};

fn main() -> Result<()> {
    let dir = std::env::args_os().nth(2).context("usage: rockpool-starter-child starter-model <dir>")?;
    rockpool_starter::serve(dir.as_ref())
}
