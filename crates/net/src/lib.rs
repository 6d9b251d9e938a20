//! Frames in and out of a connection. Start at [`Inbox`] and [`send`].
//!
//! Knows nothing of what the frames say.

mod dial;
mod inbox;
pub mod oauth;
mod send;

pub use dial::*;
pub use inbox::{FrameError, Inbox};
pub use send::{Part, send};
