//! The choice that a flag or a profile makes for calls that need consent.

use serde::{Deserialize, Serialize};

/// What happens when the policy says "ask". Later ones are stricter.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Consent {
    Allow,
    #[default]
    Ask,
    Deny,
}
