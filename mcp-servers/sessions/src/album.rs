//! The images of one session, in a folder beside its log.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stratum_kit::files::{self, Access};
use stratum_protocol::message::{KEPT_IMAGES, Message};

#[derive(Clone)]
pub struct Album {
    dir: PathBuf,
    /// By name, until they can be written.
    unsaved: HashMap<String, Arc<[u8]>>,
}

impl Album {
    pub fn beside(log: &Path) -> Self {
        Self { dir: log.with_extension("images"), unsaved: HashMap::new() }
    }

    pub fn add(&mut self, message: &Message) {
        let images = message.images();
        self.unsaved
            .extend(images.filter_map(|image| Some((image.file.clone(), image.bytes.clone()?))));
    }

    pub fn save(&mut self) -> io::Result<()> {
        for (name, bytes) in &self.unsaved {
            files::create_private_dir(&self.dir)?;
            files::write(&self.dir.join(name), bytes, Access::Private)?;
        }
        self.unsaved.clear();
        Ok(())
    }

    /// Reads those that a model is still sent. One whose file has gone becomes a note.
    pub fn fill(&self, history: &mut [Message]) {
        let images = history.iter_mut().flat_map(Message::images_mut).rev();
        for image in images.filter(|image| !image.refused).take(KEPT_IMAGES) {
            // A log from elsewhere must not name a file outside the folder.
            let stored = || fs_err::read(self.dir.join(Path::new(&image.file).file_name()?)).ok();
            image.bytes = self.unsaved.get(&image.file).cloned().or_else(|| Some(stored()?.into()));
        }
    }

    pub fn copy_to(&self, other: &Self) -> io::Result<()> {
        for entry in fs_err::read_dir(&self.dir).into_iter().flatten() {
            let entry = entry?;
            files::create_private_dir(&other.dir)?;
            fs_err::copy(entry.path(), other.dir.join(entry.file_name()))?;
        }
        Ok(())
    }

    pub fn delete(&self) -> io::Result<()> {
        match fs_err::remove_dir_all(&self.dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            deleted => deleted,
        }
    }
}
