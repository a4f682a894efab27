//! What a session has around it, for a front end that shows it in panels.

use serde::{Deserialize, Serialize};

use crate::{ServerInfo, TurnId};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Overview {
    pub servers: Vec<ServerInfo>,
    pub hosts: Vec<HostInfo>,
    pub jobs: Vec<JobInfo>,
    /// Newest first.
    pub decisions: Vec<DecisionInfo>,
    /// Why a file of decisions could not be read.
    pub faults: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HostInfo {
    pub alias: String,
    pub address: String,
    pub is_connected: bool,
    /// Its key has to be trusted at the first use.
    pub is_unknown: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobInfo {
    pub id: String,
    /// Its target and its command.
    pub what: String,
    pub state: String,
    pub is_running: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct DecisionInfo {
    pub id: String,
    pub title: String,
    pub content: String,
    pub date: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnInfo {
    pub id: TurnId,
    pub typed: String,
    pub changed_files: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EnvironmentInfo {
    pub name: String,
    pub is_production: bool,
}

/// Whose changes a patch shows.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Span {
    /// The latest that changed a file, and is not undone.
    Turn,
    Session,
}
