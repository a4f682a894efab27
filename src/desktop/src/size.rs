//! The window's size, which is kept from one start to the next.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tao::dpi::LogicalSize;
use tao::window::Window;

const VERSION: u32 = 1;
/// A damaged file must not ask for a window that cannot be made.
const MAX_SIDE: u32 = 8192;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Size {
    version: u32,
    width: u32,
    height: u32,
    pub is_maximised: bool,
}

impl Size {
    pub fn load() -> Self {
        let saved = file()
            .and_then(std::fs::read)
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let is_usable = |size: &Self| {
            size.version == VERSION
                && [size.width, size.height].iter().all(|side| (1..=MAX_SIDE).contains(side))
        };
        saved.filter(is_usable).unwrap_or(Self {
            version: VERSION,
            width: 1200,
            height: 780,
            is_maximised: false,
        })
    }

    pub fn unmaximised(&self) -> LogicalSize<u32> {
        LogicalSize::new(self.width, self.height)
    }

    pub fn follow(&mut self, window: &Window) {
        self.is_maximised = window.is_maximized();
        if !self.is_maximised && !window.is_minimized() {
            (self.width, self.height) =
                window.inner_size().to_logical::<u32>(window.scale_factor()).into();
        }
    }

    pub fn save(&self) -> io::Result<()> {
        let file = file()?;
        let mut folder = std::fs::DirBuilder::new();
        // This may be what makes Stratum's own folder, which is private.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(file.with_file_name(""))?;
        std::fs::write(file, serde_json::to_vec(self)?)
    }
}

fn file() -> io::Result<PathBuf> {
    let chosen =
        std::env::var_os("STRATUM_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let state = chosen
        .or_else(|| Some(std::env::home_dir()?.join(".stratum")))
        .ok_or(io::ErrorKind::NotFound)?;
    Ok(state.join("cache").join("window.json"))
}
