//! Meeting JSON Schema halfway: for models that miss it, and for servers that refuse parts of it.

mod coerce;
mod effort;
mod names;
mod reduce;

pub use coerce::coerce;
pub use effort::{is_always_cheap, is_cheap_to_validate};
pub use names::{rename, unknown_name};
pub use reduce::reduce;
