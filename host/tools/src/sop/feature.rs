//! How procedures join the daemon.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use async_trait::async_trait;
use rockpool_supervisor::forget::{Fact, Subject};
use rockpool_supervisor::store::Tx;
use rockpool_supervisor::{GroupId, Traces};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::{Procedures, QUEUE_SCHEMA, SCHEMA, proposing, runs, tool};
use crate::devices::Devices;
use crate::feature::{Feature, FeatureConfig, Held, Migration, Startup, Tools};
use crate::sources::Listeners;

#[derive(Clone)]
pub struct ProceduresFeature {
    devices: Devices,
    listeners: watch::Sender<Listeners>,
    started: Arc<OnceLock<Procedures>>,
}

impl ProceduresFeature {
    pub fn new(devices: &Devices) -> Self {
        Self { devices: devices.clone(), listeners: watch::Sender::default(), started: Arc::default() }
    }

    /// For the sources of events, which must start after this feature.
    pub fn started(&self) -> Result<Procedures> {
        self.started.get().cloned().context("procedures have not started")
    }
}

/// Of runs that have ended. One that is under way must give its later steps what it was given.
fn strike(tx: &Tx, traces: &Traces, group: Option<&GroupId>) -> Result<()> {
    super::variables::strike(tx, traces, group)?;
    tx.strike(traces, ("sop_latches", &["reading"]), "true", ())?;
    let ended = "ended_at IS NOT NULL AND grp = coalesce(?, grp)";
    tx.strike(
        traces,
        ("sop_runs", &["cause", "payload", "detail", "failure", "topic", "device"]),
        ended,
        [group],
    )?;
    tx.strike(
        traces,
        ("sop_steps", &["output", "note"]),
        &format!("run IN (SELECT id FROM sop_runs WHERE {ended})"),
        [group],
    )
    .map(drop)
}

#[async_trait]
impl Feature for ProceduresFeature {
    fn migrations(&self) -> &'static [Migration] {
        &[
            (9, SCHEMA),
            (20, QUEUE_SCHEMA),
            (24, include_str!("sql/makers.sql")),
            (26, include_str!("sql/triggers.sql")),
            (26, super::pauses::SCHEMA),
            (26, super::variables::SCHEMA),
            (26, super::runs::trace::SCHEMA),
        ]
    }

    fn configure(&self, config: &FeatureConfig) -> Result<Tools> {
        self.listeners.send_replace(config.listeners.clone());
        let mut tools = proposing::tools(super::checking::Rules::of(config)?, &self.devices);
        tools.push(Arc::new(super::managing::Manage(self.devices.clone())));
        tools.push(Arc::new(tool::SopRun));
        Ok(tools)
    }

    fn start(&self, daemon: &Startup, background: &mut JoinSet<()>) -> Result<()> {
        let procedures = Procedures::new(daemon.jobs.clone(), self.devices.clone(), !daemon.is_brief)?;
        let procedures = self.started.get_or_init(|| procedures);
        if !daemon.is_brief {
            daemon.jobs.store().write(|tx| super::variables::prune(tx, daemon.jobs.home()))?;
            background.spawn(procedures.clone().report_outages(self.listeners.subscribe()));
            background.spawn(procedures.clone().watch());
            background.spawn(procedures.clone().make_outputs_safe());
            background.spawn(procedures.clone().leave_safe_at_emergency_stops());
        }
        background.spawn(procedures.clone().serve());
        Ok(())
    }

    async fn stop(&self) {
        if let Some(procedures) = self.started.get() {
            procedures.wind_down().await;
            procedures.leave_safe_for_shutdown().await;
            procedures.keep_withheld();
        }
    }

    fn forget_fact(&self, tx: &Tx, fact: &Fact) -> Result<Vec<String>> {
        strike(tx, &fact.traces, Some(&fact.group)).map(|()| Vec::new())
    }

    /// A procedure is an owner's, and its runs are nobody's. They may only mention a person.
    fn forget_person(
        &self,
        tx: &Tx,
        _: &Subject,
        traces: &mut Traces,
    ) -> Result<Option<(&'static str, usize)>> {
        strike(tx, traces, None).map(|()| None)
    }

    fn hold_work(&self, tx: &Tx, why: &str) -> Result<Vec<Held>> {
        // With no place, a cron trigger starts from the present.
        tx.run("DELETE FROM sop_clocks", ())?;
        // How the house stood then says nothing of now. The outputs' rows stay, as a heater may still be on.
        tx.run("DELETE FROM sop_latches", ())?;
        tx.run("DELETE FROM sop_failed_sensors", ())?;
        let sql = "SELECT id, procedure, cause FROM sop_runs WHERE ended_at IS NULL";
        let open: Vec<(i64, String, String)> = tx.all(sql, (), |row| row.try_into())?;
        runs::stop_all(tx)?;
        let mut pieces = Vec::new();
        for (id, name, cause) in open {
            tx.run("UPDATE sop_runs SET detail = ? WHERE id = ?", (why, id))?;
            pieces.push(format!(
                "Run {id} of the procedure {name} (`rockpool sop run {name}` starts another): {cause}"
            ));
        }
        let fix = "they are cancelled; `rockpool sop run` starts one";
        Ok(vec![Held { what: "Runs of procedures", fix, pieces }])
    }

    fn withdraw_access(&self, tx: &Tx) -> Result<Vec<String>> {
        // Making an output safe then asks, if policy says so.
        tx.run("UPDATE sop_outputs SET approved = 0", ())?;
        tx.all("DELETE FROM sop_approvals RETURNING procedure", (), |row| {
            let name: String = row.get(0)?;
            Ok(format!("The approval of the procedure {name}: `rockpool sop approve {name}`"))
        })
    }
}
