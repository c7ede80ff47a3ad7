//! The warm floor: the least that any lossless bot does. Poll, commit, ask the model, commit, send.

use rockpool_testkit::{API_KEY, BOT_TOKEN};
use serde_json::{Value, json};
use tokio::sync::oneshot;

/// Relays until the result is dropped.
pub fn start(telegram: String, model: String) -> oneshot::Sender<()> {
    let (stop, stopped) = oneshot::channel();
    std::thread::spawn(move || {
        crate::runtime().block_on(async {
            tokio::select! {
                biased;
                _ = stopped => {}
                result = relay(&telegram, &model) => result.unwrap(),
            }
        });
    });
    stop
}

async fn relay(telegram: &str, model: &str) -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let store = rusqlite::Connection::open(folder.path().join("relay.db"))?;
    store.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE log (text)")?;
    let mut commit = store.prepare("INSERT INTO log VALUES (?)")?;
    rockpool_proxy::install_tls();
    let client = reqwest::Client::builder().no_proxy().build()?;
    let call = |method, body: Value| client.post(format!("{telegram}/bot{BOT_TOKEN}/{method}")).json(&body);

    let mut offset = 0;
    loop {
        let poll = call("getUpdates", json!({ "offset": offset, "timeout": 30 }));
        let updates: Value = poll.send().await?.error_for_status()?.json().await?;
        for update in updates["result"].as_array().unwrap() {
            offset = update["update_id"].as_i64().unwrap() + 1;
            let message = &update["message"];
            commit.execute([message.to_string()])?;

            let messages = json!([{ "role": "user", "content": message["text"] }]);
            let body =
                json!({ "model": "scripted", "max_tokens": 1024, "stream": true, "messages": messages });
            let ask = client.post(format!("{model}/v1/messages")).json(&body);
            let ask = ask.header("x-api-key", API_KEY).header("anthropic-version", "2023-06-01");
            let events = ask.send().await?.error_for_status()?.text().await?;
            let text: String = events.lines().filter_map(text_of).collect();
            commit.execute([&text])?;

            let send = call("sendMessage", json!({ "chat_id": message["chat"]["id"], "text": text }));
            send.send().await?.error_for_status()?.bytes().await?;
        }
    }
}

fn text_of(line: &str) -> Option<String> {
    let event: Value = serde_json::from_str(line.strip_prefix("data:")?).ok()?;
    Some(event["delta"]["text"].as_str()?.into())
}
