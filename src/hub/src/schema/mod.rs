//! Meeting JSON Schema halfway: for models that miss it, and for servers that refuse parts of it.

mod coerce;
mod names;
mod reduce;

pub use coerce::coerce;
pub use names::{rename, unknown_name};
pub use reduce::reduce;
