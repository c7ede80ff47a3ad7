//! The room behind a chat that is named after a user. It is private only while nobody else has been let in,
//! which is asked anew for every message in either direction.

use reqwest::Method;
use rockpool_supervisor::SendError;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::Session;

#[derive(Deserialize)]
struct Members {
    chunk: Vec<Member>,
}

#[derive(Deserialize)]
struct Member {
    state_key: String,
    content: Membership,
}

#[derive(Deserialize)]
struct Membership {
    membership: String,
}

/// Where a user stands in their private room.
#[derive(PartialEq)]
enum Standing {
    NotInvited,
    There,
    Left,
    /// Someone else was let in, or we were put out.
    NotPrivate,
}

pub fn is_user(id: &str) -> bool {
    id.starts_with('@') && id.contains(':')
}

impl Session {
    /// Clients encrypt the private rooms that they make, so each owner is offered one of ours, once.
    pub async fn invite_owners(&self) -> Result<(), SendError> {
        let owners = self.owners();
        let mut problem = owners.is_empty().then(|| {
            "it has no owners, so it declines every invitation; put your Matrix id in its `owners`".to_owned()
        });
        for owner in &owners {
            let key = format!("invited {owner}");
            if !is_user(owner) {
                problem =
                    Some(format!("{owner:?} in `owners` is no Matrix id; write it like @ann:example.org"));
            } else if *owner == self.me {
                problem =
                    Some(format!("{owner} is the assistant's own account; give it one apart from yours"));
            } else if self.kept(&key)?.is_none() {
                match self.open(owner).await {
                    Ok(_) => self.keep(&key, "")?,
                    Err(failure) => problem = Some(format!("cannot invite {owner}: {failure}")),
                }
            }
        }
        self.inbox.warn("owners", problem);
        Ok(())
    }

    /// The room for a new message in this chat. A user who has no private one is invited to a new one.
    pub async fn open(&self, chat: &str) -> Result<String, SendError> {
        #[derive(Deserialize)]
        struct Created {
            room_id: String,
        }

        if !is_user(chat) {
            return Ok(chat.into());
        }
        let _opening = self.opening.lock().await;
        let room = match self.private_room(chat).await? {
            Some((room, Standing::There)) => return Ok(room),
            Some((room, Standing::NotInvited)) => room,
            // With no invitation yet, so that one that fails does not leave a room behind on every try.
            _ => {
                let request = json!({ "preset": "private_chat" });
                let Created { room_id } = self.api.write(Method::POST, &["createRoom"], &request).await?;
                self.set_private_room(chat, &room_id)?;
                room_id
            }
        };
        let invitation = json!({ "membership": "invite", "is_direct": true });
        let path = ["rooms", &room, "state", "m.room.member", chat];
        self.api.write::<IgnoredAny>(Method::PUT, &path, &invitation).await?;
        tracing::info!("invited {chat} to the private Matrix room {room}");
        Ok(room)
    }

    /// The room that this chat's last message went to.
    pub fn last_room(&self, chat: &str) -> Result<String, SendError> {
        let room = if is_user(chat) { self.kept(&format!("private {chat}"))? } else { Some(chat.into()) };
        room.ok_or_else(|| SendError::Refused(format!("there is no private room with {chat} yet")))
    }

    pub fn set_private_room(&self, user: &str, room: &str) -> Result<(), SendError> {
        self.keep(&format!("private {user}"), room)
    }

    pub async fn is_private(&self, room: &str, user: &str) -> Result<bool, SendError> {
        Ok(self.kept(&format!("private {user}"))?.as_deref() == Some(room)
            && self.standing(room, user).await? != Standing::NotPrivate)
    }

    async fn private_room(&self, user: &str) -> Result<Option<(String, Standing)>, SendError> {
        let Some(room) = self.kept(&format!("private {user}"))? else { return Ok(None) };
        let standing = self.standing(&room, user).await?;
        Ok(Some((room, standing)))
    }

    async fn standing(&self, room: &str, user: &str) -> Result<Standing, SendError> {
        let members = match self.api.get(&["rooms", room, "members"]).await {
            Err(SendError::Refused(_)) => return Ok(Standing::NotPrivate),
            other => other.map(|Members { chunk }| chunk)?,
        };
        let of =
            |id: &str| members.iter().find(|it| it.state_key == id).map(|it| it.content.membership.as_str());
        if of(&self.me) != Some("join")
            || members.iter().any(|it| it.state_key != user && it.state_key != self.me)
        {
            return Ok(Standing::NotPrivate);
        }
        Ok(match of(user) {
            None => Standing::NotInvited,
            Some("join" | "invite") => Standing::There,
            Some(_) => Standing::Left,
        })
    }
}
