//! Frames in and out of a connection. Start at [`Inbox`] and [`send`].
//!
//! Knows nothing of what the frames say.

mod inbox;
mod send;

pub use inbox::{FrameError, Inbox};
pub use send::{Part, send};
