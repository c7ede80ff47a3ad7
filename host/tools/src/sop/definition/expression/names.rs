//! What an expression reads, as far as its text tells.

use std::collections::BTreeSet;

use super::path::{Key, Path, Root};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Names {
    /// Also those in `age(…)` and `available(…)`.
    pub devices: BTreeSet<String>,
    /// Each device whose state it reads, with the first key, or with "" for the whole state.
    pub device_fields: BTreeSet<(String, String)>,
    /// The keys at the top of the payload that it can't do without.
    pub fields: BTreeSet<String>,
    pub variables: BTreeSet<String>,
    pub steps: BTreeSet<usize>,
    pub payload: bool,
    /// It can change with no event, as time passes.
    pub clock: bool,
    pub sun: bool,
    pub error: bool,
    /// It works out a device's name, as in `devices[trigger.device]`.
    pub any_device: bool,
    /// It reads `trigger.topic` or `trigger.device`.
    pub trigger: bool,
}

impl Names {
    pub fn add(&mut self, other: &Self) {
        self.devices.extend(other.devices.iter().cloned());
        self.device_fields.extend(other.device_fields.iter().cloned());
        self.fields.extend(other.fields.iter().cloned());
        self.variables.extend(other.variables.iter().cloned());
        self.steps.extend(&other.steps);
        self.payload |= other.payload;
        self.clock |= other.clock;
        self.sun |= other.sun;
        self.error |= other.error;
        self.any_device |= other.any_device;
        self.trigger |= other.trigger;
    }

    /// Whether it always comes to the same.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn all(each: &[Self]) -> Self {
        let mut all = Self::default();
        each.iter().for_each(|it| all.add(it));
        all
    }

    pub(super) fn of(Path { root, keys }: &Path) -> Self {
        let key = |index| match keys.get(index) {
            Some(Key::Fixed(key)) => Some(key.clone()),
            _ => None,
        };
        let mut names = Self {
            payload: matches!(root, Root::Payload | Root::Reading),
            clock: matches!(root, Root::Now | Root::Sun | Root::Age | Root::Available),
            sun: *root == Root::Sun,
            error: *root == Root::Error,
            trigger: *root == Root::Trigger,
            ..Self::default()
        };
        match (root, key(0)) {
            (Root::Payload, field) => names.fields.extend(field),
            (Root::Step(step), _) => names.steps.extend([step]),
            (Root::Variables, name) => names.variables.extend(name),
            (Root::Devices | Root::Age | Root::Available, None) => names.any_device = true,
            (Root::Age | Root::Available, Some(name)) => names.devices.extend([name]),
            (Root::Devices, Some(name)) => {
                names.device_fields.insert((name.clone(), key(1).unwrap_or_default()));
                names.devices.insert(name);
            }
            _ => {}
        }
        names
    }
}
