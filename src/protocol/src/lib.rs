//! What a front end and a session say to each other. All of it serialises both ways.

mod effort;
mod event;
mod form;
pub mod message;
mod op;
mod overview;
pub mod plan;
mod question;
mod servers;
mod status;
pub mod subagent;

pub use effort::Effort;
pub use event::{CommandInfo, Event, Snapshot, Update};
pub use form::{Field, Filled, Form};
pub use op::{Input, ModelChoice, Op, Opening, Query};
pub use overview::{DecisionInfo, EnvironmentInfo, HostInfo, JobInfo, Overview, Span, TurnInfo};
pub use question::{
    Answer, Choice, Confirmation, Detail, Menu, Question, QuestionId, Reach, Reply, Review,
};
pub use servers::{Condition, ServerInfo, ServerKind};
pub use status::{Activity, Changes, Fill, Mode, Outcome, Spent, Status, Stop};

/// Numbers the turns of a session, from 1. A rewind does not reuse a number.
pub type TurnId = u32;
