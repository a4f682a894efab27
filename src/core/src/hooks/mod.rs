//! What hangs on the loop's seam.

mod changes;
mod diagnostics;
mod jobs;
mod memory;
mod mode;
mod planning;
mod scripts;
mod skills;
mod stamps;
mod todos;

pub use changes::TrackChanges;
pub use diagnostics::Diagnostics;
pub use jobs::RestateJobs;
pub use memory::Decisions;
pub use mode::AnnounceMode;
pub use planning::Planning;
pub use scripts::{RunScripts, from_hook};
pub use skills::Skills;
pub use stamps::SaveStamps;
pub use todos::Todos;
