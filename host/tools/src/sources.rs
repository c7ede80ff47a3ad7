//! What procedures know of the sources of their events, which are built on top of them.

use rockpool_supervisor::Location;

/// The broker's name in the log and in `status`.
pub(crate) const MQTT: &str = "mqtt";
/// The same for a subscription that it refused, while the connection works.
pub(crate) const MQTT_TOPICS: &str = "mqtt topics";
/// The same for Home Assistant.
pub(crate) const HOME_ASSISTANT: &str = "homeassistant";
/// What each device's name there starts with.
pub(crate) const HARDWARE: &str = "hardware ";

/// The sources of events that the config sets up.
#[derive(Clone, Default)]
pub struct Listeners {
    pub gateway: bool,
    pub broker: bool,
    /// Each board and signal that an input is known by.
    pub signals: Vec<(String, String)>,
    pub location: Option<Location>,
}

/// Whether the MQTT filter `wide` matches all that `narrow` does, which is a filter or a topic. A leading wildcard
/// does not cover a broker's own `$` topics.
pub(crate) fn covers(wide: &str, narrow: &str) -> bool {
    if narrow.starts_with('$') && wide.starts_with(['+', '#']) {
        return false;
    }
    let mut levels = narrow.split('/');
    for level in wide.split('/') {
        match (level, levels.next()) {
            ("#", _) => return true,
            (_, None | Some("#")) => return false,
            (_, Some(other)) if level != "+" && level != other => return false,
            _ => {}
        }
    }
    levels.next().is_none()
}
