//! What started a run.

use rockpool_ipc::text::shorten;
use serde_json::Value;

const CRON: &str = "cron";
/// What the cause and the source of a failed sensor's run start with.
pub(crate) const FAILURE: &str = "failure of ";

#[derive(Default)]
pub(crate) struct Cause {
    /// As the log shows it.
    pub shown: String,
    /// Runs with one source keep their order and share a cooldown.
    pub source: String,
    pub topic: Option<String>,
    pub device: Option<String>,
    /// Why a sensor has failed. The run then takes only the steps for that.
    pub failure: Option<String>,
}

impl Cause {
    /// One topic or path may serve a whole house, and name the place in its payload.
    pub fn event(shown: &str, payload: &Value) -> Self {
        let places = [&payload["room"], &payload["device"]];
        let places = places.into_iter().filter(|it| it.is_string() || it.is_number());
        let source = places.fold(shown.to_owned(), |source, place| format!("{source} {place}"));
        Self { shown: shorten(shown, 200).into(), source: shorten(&source, 1000).into(), ..Self::default() }
    }

    /// The cron lines and sun triggers of a procedure are one source.
    pub fn timed(shown: String) -> Self {
        Self { shown, source: CRON.into(), ..Self::default() }
    }

    pub fn manual(by: &str) -> Self {
        Self { shown: by.into(), source: by.into(), ..Self::default() }
    }

    pub fn failure(sensor: &str, why: String) -> Self {
        let shown = shorten(&format!("{FAILURE}{sensor}"), 200).into_owned();
        Self { source: shown.clone(), shown, topic: None, device: Some(sensor.into()), failure: Some(why) }
    }

    pub fn is_cron(&self) -> bool {
        self.source == CRON
    }
}

/// The `type` of the trigger behind a cause as the log shows it. A sensor that has failed is "failure".
pub(crate) fn kind(shown: &str) -> &'static str {
    let named = ["cron", "device", "mqtt", "webhook", "peripheral", "failure"];
    match named.into_iter().find(|it| shown.starts_with(it)) {
        Some(kind) => kind,
        None if shown.ends_with("sunrise") || shown.ends_with("sunset") => "sun",
        None => "manual",
    }
}
