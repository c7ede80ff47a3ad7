//! A scope with no world, for callers that have yet to move to `world::Scope`.

use std::sync::LazyLock;

use serde_json::Value;

use crate::sop::world::{self, World};

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub payload: &'a Value,
    pub outputs: &'a [Option<String>],
}

impl<'a> From<Scope<'a>> for world::Scope<'a> {
    fn from(Scope { payload, outputs }: Scope<'a>) -> Self {
        static NOTHING: LazyLock<World> = LazyLock::new(World::default);
        Self { payload, outputs, world: &NOTHING }
    }
}
