//! Tells by its bytes what kind of program an installed package starts with.

use std::io::{self, Read, Seek, SeekFrom};

const FIRST_LINE_BYTES: u64 = 256;
/// The record that ends a zip archive with no comment.
const ZIP_END: &[u8] = b"PK\x05\x06";
const ZIP_END_BYTES: i64 = 22;

#[derive(Debug, PartialEq)]
pub enum EntryKind {
    /// Its first line names Node.
    NodeScript,
    Script,
    /// What pip makes of a script on Windows: an `.exe` that ends in a zip archive, which Python can run.
    Launcher,
    Native,
}

impl EntryKind {
    pub fn of(mut file: impl Read + Seek) -> io::Result<Self> {
        let mut start = Vec::new();
        file.by_ref().take(FIRST_LINE_BYTES).read_to_end(&mut start)?;
        if start.starts_with(b"#!") {
            let start = String::from_utf8_lossy(&start);
            let mut words = start.lines().next().unwrap_or_default().split(['/', ' ']);
            return Ok(if words.any(|word| word == "node") {
                Self::NodeScript
            } else {
                Self::Script
            });
        }
        let mut end = Vec::new();
        if start.starts_with(b"MZ") && file.seek(SeekFrom::End(-ZIP_END_BYTES)).is_ok() {
            file.read_to_end(&mut end)?;
        }
        Ok(if end.starts_with(ZIP_END) { Self::Launcher } else { Self::Native })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launcher_is_told_from_a_native_program() {
        let launcher = [&b"MZ..#!python.exe\n"[..], ZIP_END, &[0; 18]].concat();
        for (bytes, kind) in [
            (&launcher[..], EntryKind::Launcher),
            (&launcher[..launcher.len() - 1], EntryKind::Native),
            (b"MZ", EntryKind::Native),
            (b"", EntryKind::Native),
            (b"#!/usr/bin/env node\r\n", EntryKind::NodeScript),
            (b"#!/bin/sh\nexec node", EntryKind::Script),
        ] {
            assert_eq!(EntryKind::of(io::Cursor::new(bytes)).unwrap(), kind);
        }
    }
}
