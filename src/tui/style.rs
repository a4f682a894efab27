//! The chat's few styles. They use the terminal's own palette, which suits its background.

use ratatui::style::Style;

pub const PLAIN: Style = Style::new();
pub const DIM: Style = Style::new().dim();
pub const BOLD: Style = Style::new().bold();
pub const ACCENT: Style = Style::new().cyan();
pub const USER: Style = Style::new().magenta().bold();
pub const GOOD: Style = Style::new().green();
pub const CAUTION: Style = Style::new().yellow();
/// Only for what the user must act on.
pub const BAD: Style = Style::new().red();
