//! One pin while it can be reached, on a chip or on a board. Levels are logical: `active_low` ends here.

use std::future::pending;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};
use tokio::sync::broadcast::{self, error::RecvError};

use super::board::{Link, Presence};
use super::config::{PinConfig, Pull};
use super::gpio::{Held, Line, Watched};
use super::serial::Event;

/// How often an input that can't report its edges is read.
const POLL: Duration = Duration::from_millis(250);

pub enum Wire {
    Held(Held),
    Watched(Watched),
    Board(BoardPin),
}

pub struct BoardPin {
    link: Link,
    pin: u64,
    active_low: bool,
    events: Option<broadcast::Receiver<Event>>,
    /// An output is never read, as that makes some boards turn it into an input.
    written: Option<bool>,
}

impl Wire {
    /// An output starts at its safe level.
    pub async fn attach(config: &PinConfig, board: Option<&mut Presence>) -> Result<Self> {
        match board {
            Some(board) => Self::on_board(config, board).await,
            None => Self::on_chip(config),
        }
    }

    fn on_chip(config: &PinConfig) -> Result<Self> {
        let line = Line::find(config.chip.as_deref(), &config.pin)?;
        if config.is_output() {
            return line.output(config.safe(), config.active_low).map(Self::Held);
        }
        let watched = line.watch(config.pull, config.active_low).map(Self::Watched);
        watched.or_else(|_| line.input(config.pull, config.active_low).map(Self::Held))
    }

    async fn on_board(config: &PinConfig, board: &mut Presence) -> Result<Self> {
        let state = board.wait_for(Option::is_some).await?.clone();
        let link = state.context("its board is not connected")?.map_err(|problem| anyhow!(problem))?;
        let (pin, active_low) = (config.pin.parse()?, config.active_low);
        let mut it = BoardPin { link, pin, active_low, events: None, written: None };
        if config.is_output() {
            it.write(config.safe()).await?;
            return Ok(Self::Board(it));
        }
        let mut args = json!({"pin": pin});
        if config.pull != Pull::None {
            args["pull"] = json!(config.pull);
        }
        let events = it.link.events.subscribe();
        match it.link.ask("gpio_watch", args).await? {
            Ok(_) => it.events = Some(events),
            Err(refusal) => ensure!(
                config.pull == Pull::None,
                "its board refused to pull pin {pin} ({refusal:?}); check `pin`, or remove `pull`"
            ),
        }
        Ok(Self::Board(it))
    }

    pub async fn read(&mut self) -> Result<bool> {
        match self {
            Self::Held(line) => line.read(),
            Self::Watched(line) => line.read(),
            Self::Board(pin) => pin.read().await,
        }
    }

    pub async fn write(&mut self, level: bool) -> Result<()> {
        match self {
            Self::Held(line) => line.write(level),
            Self::Watched(_) => bail!("it is an input"),
            Self::Board(pin) => pin.write(level).await,
        }
    }

    /// The level after the next edge, bounces included. Cancel safe.
    pub async fn edge(&mut self) -> Result<bool> {
        match self {
            Self::Watched(line) => line.edge().await,
            Self::Board(BoardPin { events: Some(events), pin: ours, active_low, .. }) => loop {
                match events.recv().await {
                    Ok(Event::Level { pin, high }) if pin == *ours => return Ok(high != *active_low),
                    Err(RecvError::Closed) => bail!("its board is gone"),
                    _ => {}
                }
            },
            _ => pending().await,
        }
    }

    pub fn is_polled(&self) -> bool {
        self.poll_every() == Some(POLL)
    }

    /// How often an input must be read for no change to be missed. Noise may swallow a board's event.
    pub fn poll_every(&self) -> Option<Duration> {
        match self {
            Self::Watched(_) => None,
            Self::Board(BoardPin { events: Some(_), link, .. }) => Some(link.probe),
            _ => Some(POLL),
        }
    }
}

impl BoardPin {
    async fn read(&self) -> Result<bool> {
        if let Some(level) = self.written {
            return Ok(level);
        }
        match self.ask("gpio_read", json!({"pin": self.pin})).await?.trim() {
            "0" => Ok(self.active_low),
            "1" => Ok(!self.active_low),
            other => bail!("its board gave {other:?} for a level; check its firmware"),
        }
    }

    async fn write(&mut self, level: bool) -> Result<()> {
        self.ask("gpio_write", json!({"pin": self.pin, "value": u8::from(level != self.active_low)})).await?;
        self.written = Some(level);
        Ok(())
    }

    async fn ask(&self, command: &'static str, args: Value) -> Result<String> {
        let answer = self.link.ask(command, args).await?;
        answer.map_err(|refusal| anyhow!("its board refused pin {} ({refusal:?}); check `pin`", self.pin))
    }
}
