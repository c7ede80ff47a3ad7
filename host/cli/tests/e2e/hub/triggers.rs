//! What starts a procedure, and what follows when its sensor fails.

mod holds;
mod safety;

use rockpool_testkit::{OWNER, World};
use serde_json::{Value, json};

use crate::mqtt::broker::Broker;
use crate::stopped;

const NEEDS_NOTHING: &str = r#"set: {"ran": true}"#;

/// A daemon with a broker, whose devices are the family's and publish under `home/`.
struct Hub {
    world: World,
    broker: Broker,
}

impl Hub {
    fn new(devices: &[&str]) -> Self {
        let (broker, mut world) = (Broker::start(), stopped());
        world.configure("mqtt", &broker.config());
        for name in devices {
            world.configure(
                &format!("mqtt.devices.{name}"),
                &format!("topic = 'home/{name}'\ngroups = ['family']"),
            );
        }
        Self { world, broker }
    }

    fn start(&mut self) {
        let before = self.world.log().matches("and listening to").count();
        self.world.start();
        rockpool_testkit::eventually("subscriptions", || {
            self.world.log().matches("and listening to").count() > before
        });
    }

    /// Returns once the daemon has acknowledged it.
    fn send(&self, device: &str, payload: Value) {
        let acknowledged = "Received PUBACK from rockpool";
        let before = self.broker.count(acknowledged);
        self.broker.publish(&format!("home/{device}"), payload.to_string());
        self.broker.wait_for(acknowledged, before + 1);
    }
}

fn write(world: &World, name: &str, trigger: &str, steps: &[&str]) {
    let steps = (1..).zip(steps).map(|(number, bullet)| format!("{number}. **Step**\n   - {bullet}\n"));
    world.write(&format!("sops/{name}/SOP.md"), format!("## Steps\n{}", String::from_iter(steps)));
    let head = "[sop]\ngroup = 'family'\nexecution_mode = 'deterministic'";
    world.write(&format!("sops/{name}/SOP.toml"), format!("{head}\n[[triggers]]\n{trigger}"));
}

fn approved(world: &World, name: &str, trigger: &str, steps: &[&str]) {
    write(world, name, trigger, steps);
    world.succeeds(&["sop", "approve", name]);
}

fn say(text: &str) -> String {
    format!("call: send_message {}", json!({"text": text}))
}

/// A file that is read every so many seconds.
fn sensor(world: &mut World, name: &str, value: &str, seconds: u32) {
    set(world, name, value);
    let table =
        format!("path = {:?}\ngroups = ['family']\nprobe_seconds = {seconds}", world.home().join(name));
    world.configure(&format!("hardware.sensors.{name}"), &table);
}

fn set(world: &World, sensor: &str, value: &str) {
    world.write("reading", value);
    std::fs::rename(world.home().join("reading"), world.home().join(sensor)).unwrap();
}

fn runs(world: &World, name: &str) -> Vec<Value> {
    serde_json::from_str(&world.succeeds(&["sop", "runs", name, "--json", "-n", "1000"])).unwrap()
}

/// How many of the owner's messages have that text.
fn told(world: &World, text: &str) -> usize {
    world.telegram.texts(OWNER).iter().filter(|it| it.contains(text)).count()
}
