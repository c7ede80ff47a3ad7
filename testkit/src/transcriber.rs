//! A stand-in for a speech-to-text server.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use axum::extract::{Multipart, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::server::{Server, Watched};

pub struct Transcriber {
    server: Server,
    state: Arc<Watched<Script>>,
}

#[derive(Default)]
struct Script {
    answers: VecDeque<(u16, &'static str)>,
    heard: Vec<Heard>,
}

#[derive(Clone, Debug, Default)]
pub struct Heard {
    pub path: String,
    pub authorization: Option<String>,
    pub fields: BTreeMap<String, String>,
    pub file_name: String,
    pub audio: Vec<u8>,
}

impl Transcriber {
    /// Each request gets the next status and text, and then 404.
    pub fn answering(answers: impl IntoIterator<Item = (u16, &'static str)>) -> Self {
        let state = Arc::new(Watched::<Script>::default());
        state.change(|state| state.answers.extend(answers));
        let router = Router::new().fallback(axum::routing::post(answer)).with_state(Arc::clone(&state));
        Self { server: Server::start(0, router), state }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.address)
    }

    pub fn heard(&self) -> Vec<Heard> {
        self.state.read().heard.clone()
    }
}

async fn answer(
    State(state): State<Arc<Watched<Script>>>,
    uri: Uri,
    headers: HeaderMap,
    mut form: Multipart,
) -> (StatusCode, Json<Value>) {
    let authorization = headers.get("authorization").map(|it| it.to_str().unwrap().into());
    let mut heard = Heard { path: uri.path().into(), authorization, ..Heard::default() };
    while let Some(field) = form.next_field().await.unwrap() {
        let name = field.name().unwrap().to_owned();
        if name == "file" {
            heard.file_name = field.file_name().unwrap().into();
            heard.audio = field.bytes().await.unwrap().into();
        } else {
            heard.fields.insert(name, field.text().await.unwrap());
        }
    }
    let (status, text) = state.change(|state| {
        state.heard.push(heard);
        state.answers.pop_front().unwrap_or((404, ""))
    });
    (StatusCode::from_u16(status).unwrap(), Json(json!({ "text": text })))
}
