//! Ends a process that is asked to stop while it waits for a reader of its output.
//!
//! The write blocks the only thread, so the usual handling of signals never runs. Sessions and
//! commands survive this as they do a kill.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Once};
use std::time::Duration;

/// Every pipe takes this much, so a short run needs no watcher.
const PIPE_BYTES: usize = 4096;
const PERIOD: Duration = Duration::from_millis(500);
const INTERRUPTED: i32 = 130;

pub static IS_STOPPING: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// In bytes. They differ while a write waits.
static BEGUN: AtomicUsize = AtomicUsize::new(0);
static DONE: AtomicUsize = AtomicUsize::new(0);

pub fn watched<T>(bytes: usize, write: impl FnOnce() -> T) -> T {
    static WATCHER: Once = Once::new();
    if BEGUN.fetch_add(bytes, Relaxed) + bytes > PIPE_BYTES {
        WATCHER.call_once(|| drop(std::thread::Builder::new().spawn(watch)));
    }
    let written = write();
    DONE.fetch_add(bytes, Relaxed);
    written
}

fn watch() {
    loop {
        let was_stopping = IS_STOPPING.load(Relaxed);
        let begun = BEGUN.load(Relaxed);
        std::thread::sleep(PERIOD);
        if was_stopping && DONE.load(Relaxed) < begun {
            std::process::exit(INTERRUPTED);
        }
    }
}
