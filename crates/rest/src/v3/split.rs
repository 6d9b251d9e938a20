//! Cuts a body of JSON objects, one after another, into those objects.

use axum::body::{Body, BodyDataStream};
use futures_util::{Stream, StreamExt, stream};

use crate::MAX_BODY_BYTES;
use crate::refusal::{Result, refuse};

/// It ends after an error, since it cannot tell where the next object would begin.
pub(super) fn objects(body: Body) -> impl Stream<Item = Result<Vec<u8>>> {
    let splitter = Splitter {
        pieces: body.into_data_stream(),
        piece: Default::default(),
        scan: Scan::default(),
    };
    stream::try_unfold(splitter, async |mut it| Ok(it.next().await?.map(|object| (object, it))))
}

struct Splitter {
    pieces: BodyDataStream,
    piece: axum::body::Bytes,
    scan: Scan,
}

#[derive(Default)]
struct Scan {
    open: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Scan {
    /// Whether this byte ends the object.
    fn step(&mut self, byte: u8) -> bool {
        match byte {
            _ if std::mem::take(&mut self.is_escaped) => {}
            b'"' => self.is_in_string ^= true,
            b'\\' => self.is_escaped = self.is_in_string,
            b'{' if !self.is_in_string => self.open += 1,
            b'}' if !self.is_in_string => self.open -= 1,
            _ => {}
        }
        self.open == 0
    }
}

impl Splitter {
    async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let mut object = Vec::new();
        loop {
            if object.is_empty() {
                // Spaces, line ends and a byte order mark.
                let gap = self
                    .piece
                    .iter()
                    .take_while(|it| it.is_ascii_whitespace() || b"\xef\xbb\xbf".contains(it))
                    .count();
                _ = self.piece.split_to(gap);
                if self.piece.first().is_some_and(|&it| it != b'{') {
                    return Err(refuse(
                        400,
                        "send JSON objects one after another, without commas or brackets around them",
                    ));
                }
            }
            let end = self.piece.iter().position(|&byte| self.scan.step(byte));
            object.extend(self.piece.split_to(end.map_or(self.piece.len(), |it| it + 1)));
            if object.len() > MAX_BODY_BYTES {
                return Err(refuse(
                    413,
                    format!("a record has more than {MAX_BODY_BYTES} bytes of JSON"),
                ));
            }
            if end.is_some() {
                return Ok(Some(object));
            }
            self.piece = match self.pieces.next().await {
                Some(piece) => piece.map_err(|error| refuse(400, error))?,
                None if object.is_empty() => return Ok(None),
                None => return Err(refuse(400, "the body ends within an object")),
            };
        }
    }
}
