//! Which rooms we join. An owner's invitation is stored until it has been followed.

use std::collections::BTreeMap;

use reqwest::Method;
use rockpool_supervisor::SendError;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Session;

/// For each room, who invited us if it is to be their private one.
type Waiting = BTreeMap<String, Option<String>>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Invited {
    invite_state: Preview,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Preview {
    events: Vec<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Stripped {
    #[serde(rename = "type")]
    kind: String,
    state_key: String,
    sender: String,
    content: Box<RawValue>,
}

impl Session {
    pub async fn consider(&self, room: &str, invited: &Invited) -> Result<(), SendError> {
        let events = invited.invite_state.events.iter();
        let events = events.filter_map(|raw| serde_json::from_str::<Stripped>(raw.get()).ok());
        let ours: Vec<_> =
            events.filter(|it| it.kind == "m.room.member" && it.state_key == self.me).collect();
        // The inviter's server writes the preview, and could add an invitation in an owner's name to the real one.
        let owners = self.owners();
        if let Some(Stripped { sender, .. }) = ours.iter().find(|it| !owners.contains(&it.sender)) {
            tracing::info!(
                "declining an invitation to {room:?} from {sender:?}, who is not in the channel's `owners`"
            );
            let left =
                self.api.write::<IgnoredAny>(Method::POST, &["rooms", room, "leave"], &json!({})).await;
            if let Err(failure) = left {
                tracing::info!("the invitation to {room:?} stays unanswered: {failure}");
            }
        } else if let Some(invitation) = ours.last() {
            let content: Value = serde_json::from_str(invitation.content.get()).unwrap_or_default();
            let mut waiting = self.waiting()?;
            waiting.insert(room.into(), (content["is_direct"] == true).then(|| invitation.sender.clone()));
            self.keep("invitations", &json!(waiting).to_string())?;
        }
        Ok(())
    }

    /// A room on a server that is down stays on the list, and holds up no other.
    pub async fn join_rooms(&self) -> Result<(), SendError> {
        let mut waiting = self.waiting()?;
        for (room, private_with) in waiting.clone() {
            match self.join(&room, private_with.as_deref()).await {
                Ok(()) => tracing::info!("joined the Matrix room {room}"),
                Err(SendError::Refused(cause)) => tracing::warn!("cannot join {room}: {cause}"),
                Err(failure) => {
                    tracing::warn!("joining {room} will be tried again: {failure}");
                    continue;
                }
            }
            waiting.remove(&room);
            self.keep("invitations", &json!(waiting).to_string())?;
        }
        Ok(())
    }

    async fn join(&self, room: &str, private_with: Option<&str>) -> Result<(), SendError> {
        self.api.write::<IgnoredAny>(Method::POST, &["rooms", room, "join"], &json!({})).await?;
        if !self.api.look_up(&["rooms", room, "state", "m.room.encryption", ""]).await?.is_null() {
            return self.say_encrypted(room).await;
        }
        match private_with {
            Some(owner) => self.set_private_room(owner, room),
            None => Ok(()),
        }
    }

    fn waiting(&self) -> Result<Waiting, SendError> {
        self.kept_json("invitations")
    }
}
