//! What hangs on the loop's seam.

mod changes;
mod instructions;
mod jobs;
mod memory;
mod planning;
mod stamps;

pub use changes::TrackChanges;
pub use instructions::Instructions;
pub use jobs::RestateJobs;
pub use memory::Decisions;
pub use planning::Planning;
pub use stamps::SaveStamps;
