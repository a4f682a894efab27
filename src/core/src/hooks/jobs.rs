//! Names the background commands after a compaction. The model would otherwise start them again.

use stratum_agent::Hook;
use stratum_kit::text::ellipsis;
use stratum_shell::Jobs;

const COMMAND_CHARS: usize = 200;

pub struct RestateJobs {
    pub jobs: Jobs,
    pub session: String,
}

impl Hook for RestateJobs {
    fn restate(&self) -> Option<String> {
        let running = self.jobs.running(&self.session);
        let lines: String = running
            .iter()
            .map(|job| format!("\n{} {}", job.id, ellipsis(&job.what(), COMMAND_CHARS)))
            .collect();
        (!lines.is_empty()).then(|| format!("These background commands are still running:{lines}"))
    }
}
