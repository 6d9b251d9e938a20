//! Replies that are ready, gathered so that several leave in one write.

use std::io;

use moldau_log::FileRange;
use moldau_net::Part;
use moldau_wire::{Records, Request, Writer, encode_response};

/// What an idle connection keeps of its buffer.
const KEPT_BYTES: usize = 4 << 10;

/// Batches that go into a reply without being copied into it.
#[derive(Debug)]
pub(crate) enum Attachment {
    Memory(Vec<u8>),
    /// Known to be cached.
    File(FileRange),
}

#[derive(Debug, Default)]
pub(crate) struct Outbox {
    writer: Writer,
    /// One for each gap in the writer.
    attachments: Vec<Attachment>,
}

impl Outbox {
    /// The records that stand for `attachment`. They must go into the next reply, in this order.
    pub(crate) fn attach(&mut self, attachment: Attachment) -> Records {
        let len = attachment.len();
        self.attachments.push(attachment);
        Records::Deferred(len)
    }

    pub(crate) fn push<R: Request>(
        &mut self,
        reply: &R::Response,
        version: i16,
        correlation_id: i32,
    ) {
        encode_response::<R>(reply, version, correlation_id, &mut self.writer);
        assert_eq!(self.writer.gaps().len(), self.attachments.len());
    }

    /// A frame with no header.
    pub(crate) fn push_bare(&mut self, message: &[u8]) {
        self.writer.put(&(message.len() as u32).to_be_bytes());
        self.writer.put(message);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.writer.bytes().is_empty()
    }

    /// The memory that the replies hold, which ranges of files do not.
    pub(crate) fn footprint(&self) -> usize {
        let copied = self.attachments.iter().map(|attachment| match attachment {
            Attachment::Memory(bytes) => bytes.len(),
            Attachment::File(_) => size_of::<Attachment>(),
        });
        self.writer.bytes().len() + copied.sum::<usize>()
    }

    pub(crate) async fn flush(
        &mut self,
        stream: &mut moldau_net::Stream,
        progress: impl Fn(usize),
    ) -> io::Result<()> {
        let bytes = self.writer.bytes();
        let mut parts = Vec::with_capacity(2 * self.attachments.len() + 1);
        let mut sent = 0;
        for (gap, attachment) in self.writer.gaps().iter().zip(&self.attachments) {
            parts.extend([Part::Memory(&bytes[sent..gap.at]), attachment.as_part()]);
            sent = gap.at;
        }
        parts.push(Part::Memory(&bytes[sent..]));
        moldau_net::send(stream, &parts, progress).await?;
        self.writer.clear(KEPT_BYTES);
        self.attachments.clear();
        Ok(())
    }
}

impl Attachment {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Memory(bytes) => bytes.len(),
            Self::File(range) => range.len,
        }
    }

    fn as_part(&self) -> Part<'_> {
        match self {
            Self::Memory(bytes) => Part::Memory(bytes),
            Self::File(FileRange { file, position, len, .. }) => {
                let file = file.descriptor().expect("only real files are attached as files");
                Part::File { file, position: *position, len: *len }
            }
        }
    }
}
