//! The home hub, against a real Mosquitto. These need no Docker.

mod broker;
mod card;
pub mod events;
pub mod readings;
pub mod routine;
mod zigbee;

use rockpool_testkit::Install;

/// Writes and approves a procedure of the family's, whose one step is `call`.
fn procedure(install: &Install, name: &str, trigger: &str, call: &str) {
    let manifest =
        format!("[sop]\ngroup = 'family'\nexecution_mode = 'deterministic'\n[[triggers]]\n{trigger}\n");
    install.write(&format!("sops/{name}/SOP.toml"), manifest);
    install.write(&format!("sops/{name}/SOP.md"), format!("## Steps\n1. **Switch**\n   - call: {call}\n"));
    install.succeeds(&["sop", "approve", name]);
}
