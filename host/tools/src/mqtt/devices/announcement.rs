//! The form of a message of Home Assistant's MQTT discovery: its topic, its abbreviations and its components.

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use crate::payload::as_text;

const MAX_ANNOUNCEMENT_BYTES: usize = 256 << 10;
/// What a device's message gives to each component that does not say otherwise.
const SHARED: [&str; 10] = [
    "~",
    "availability",
    "availability_mode",
    "availability_template",
    "availability_topic",
    "command_topic",
    "device",
    "payload_available",
    "payload_not_available",
    "state_topic",
];

/// Abbreviations that are not made word by word.
const SHORT_KEYS: [(&str, &str); 11] = [
    ("cmps", "components"),
    ("en", "enabled_by_default"),
    ("mdl", "model"),
    ("mf", "manufacturer"),
    ("migr_discvry", "migrate_discovery"),
    ("ops", "options"),
    ("p", "platform"),
    ("pos", "reports_position"),
    ("ret", "retain"),
    ("stype", "subtype"),
    ("unit_of_meas", "unit_of_measurement"),
];
/// The words of the others, as far as we have a use for their keys.
const SHORT_WORDS: &str = "aft:after avail:available avty:availability bri:brightness cla:class cls:close \
    clsd:closed cmd:command curr:current dev:device dly:delay exp:expire jam:jammed pct:percentage pl:payload \
    pos:position prs:press scl:scale stat:state t:topic temp:temperature tpl:template unlk:unlock val:value";

/// One entity's keys, written out in full.
pub(super) struct Component {
    pub platform: String,
    pub id: String,
    keys: Map<String, Value>,
}

pub(super) fn filters(prefix: &str) -> [String; 2] {
    [format!("{prefix}/+/+/config"), format!("{prefix}/+/+/+/config")]
}

/// The platform and the object's id, if `topic` is one that announcements come on.
pub(super) fn subject<'a>(prefix: &str, topic: &'a str) -> Option<(&'a str, &'a str)> {
    let middle = topic.strip_prefix(prefix)?.strip_prefix('/')?.strip_suffix("/config")?;
    match middle.split('/').collect::<Vec<_>>()[..] {
        [platform, id] | [platform, _, id] => Some((platform, id)),
        _ => None,
    }
}

/// An empty message has none, and so removes those that its topic had. `None` is a message that changes nothing.
pub(super) fn components(platform: &str, id: &str, payload: &[u8]) -> Result<Option<Vec<Component>>> {
    ensure!(payload.len() <= MAX_ANNOUNCEMENT_BYTES, "it is over {MAX_ANNOUNCEMENT_BYTES} bytes");
    if payload.trim_ascii().is_empty() {
        return Ok(Some(Vec::new()));
    }
    let keys = in_full(serde_json::from_slice(payload).context("it is not a JSON object")?);
    if keys.contains_key("migrate_discovery") {
        return Ok(None);
    }
    if platform != "device" {
        return Ok(Some(vec![Component::new(platform, id, keys)]));
    }
    let components = keys.get("components").and_then(Value::as_object).context("it lists no components")?;
    let component = |(id, own): (&String, &Value)| {
        let mut own = in_full(own.as_object()?.clone());
        // One that has nothing but its platform is being removed.
        let platform = own.remove("platform").filter(|_| !own.is_empty())?;
        for key in SHARED {
            if let Some(shared) = keys.get(key) {
                own.entry(key).or_insert_with(|| shared.clone());
            }
        }
        Some(Component::new(&as_text(&platform), id, own))
    };
    let shared: usize = SHARED.iter().filter_map(|it| keys.get(*it)).map(|it| it.to_string().len()).sum();
    let in_all = shared.saturating_mul(components.len());
    ensure!(in_all <= 4 * MAX_ANNOUNCEMENT_BYTES, "its components share too much; announce them one by one");
    Ok(Some(components.iter().filter_map(component).collect()))
}

fn in_full(keys: Map<String, Value>) -> Map<String, Value> {
    let word = |word: &str| -> String {
        let mut pairs = SHORT_WORDS.split(' ').filter_map(|it| it.split_once(':'));
        pairs.find(|it| it.0 == word).map_or(word, |it| it.1).into()
    };
    let key = |key: String| match SHORT_KEYS.iter().find(|it| it.0 == key) {
        Some((_, long)) => (*long).into(),
        // These are whole as they are.
        None if matches!(key.as_str(), "min_temp" | "max_temp") => key,
        None => key.split('_').map(word).collect::<Vec<_>>().join("_"),
    };
    keys.into_iter().map(|(short, value)| (key(short), value)).collect()
}

impl Component {
    fn new(platform: &str, id: &str, keys: Map<String, Value>) -> Self {
        Self { platform: platform.into(), id: id.into(), keys }
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.keys.get(key)
    }

    /// As Home Assistant would read it, which takes a number or a truth value for text too.
    pub fn text(&self, key: &str) -> Option<String> {
        match self.get(key)? {
            Value::Null => None,
            Value::Bool(it) => Some(if *it { "True" } else { "False" }.into()),
            other => Some(as_text(other)),
        }
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        self.text(key)?.parse().ok().filter(|it: &f64| it.is_finite())
    }

    pub fn list(&self, key: &str) -> Option<Vec<Value>> {
        self.get(key)?.as_array().cloned()
    }

    /// A `~` at either end stands for the base topic.
    pub fn topic(&self, key: &str) -> Option<String> {
        let (topic, base) = (self.text(key).filter(|it| !it.is_empty())?, self.text("~"));
        Some(match (base, topic.strip_prefix('~'), topic.strip_suffix('~')) {
            (Some(base), Some(rest), _) => format!("{base}{rest}"),
            (Some(base), _, Some(rest)) => format!("{rest}{base}"),
            _ => topic,
        })
    }

    /// The object at `key`, or each in the list there.
    pub fn parts(&self, key: &str) -> impl Iterator<Item = Self> {
        let values = self.get(key).map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        values.into_iter().flatten().filter_map(Value::as_object).map(|it| {
            let mut keys = in_full(it.clone());
            keys.extend(self.get("~").map(|base| ("~".into(), base.clone())));
            Self::new(&self.platform, &self.id, keys)
        })
    }
}
