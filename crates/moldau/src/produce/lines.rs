//! Cuts input into lines. What cannot be read as the text it seems to be is refused, never guessed at.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, bail, ensure};

const BUFFER_BYTES: usize = 64 << 10;
const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";
const AS_IT_IS: &str = "or pass --raw to send the bytes as they are";

pub(super) struct Lines<R> {
    input: BufReader<R>,
    is_raw: bool,
    max_bytes: u32,
    count: u64,
}

impl<R: Read> Lines<R> {
    pub(super) fn new(input: R, is_raw: bool, max_bytes: u32) -> Self {
        Self { input: BufReader::with_capacity(BUFFER_BYTES, input), is_raw, max_bytes, count: 0 }
    }

    /// Waits for one line, and adds those that came with it. Adds none at the end of the input.
    /// The lines before a bad one are added too.
    pub(super) fn read_some(&mut self, lines: &mut Vec<Vec<u8>>) -> anyhow::Result<()> {
        while let Some(line) = self.read_line().with_context(|| format!("line {}", self.count))? {
            lines.push(line);
            if !self.input.buffer().contains(&b'\n') {
                break;
            }
        }
        Ok(())
    }

    fn read_line(&mut self) -> anyhow::Result<Option<Vec<u8>>> {
        self.count += 1;
        let mut line = Vec::new();
        // Room for a mark and a line ending, and one byte to show that there is more.
        let limit = u64::from(self.max_bytes) + (UTF8_BOM.len() + b"\r\n".len() + 1) as u64;
        let read = self.input.by_ref().take(limit).read_until(b'\n', &mut line)?;
        // On any line, since files get concatenated.
        if !self.is_raw && line.starts_with(UTF8_BOM) {
            line.drain(..UTF8_BOM.len());
        }
        if line.is_empty() {
            return Ok(None);
        }
        let is_cut = line.pop_if(|last| *last == b'\n').is_none() && read as u64 == limit;
        if !self.is_raw {
            while line.pop_if(|last| *last == b'\r').is_some() {}
            check_text(&line, is_cut)?;
        }
        ensure!(
            !is_cut && line.len() <= self.max_bytes as usize,
            "it is longer than {} bytes; raise --max-line-bytes",
            self.max_bytes
        );
        Ok(Some(line))
    }
}

fn check_text(line: &[u8], is_cut: bool) -> anyhow::Result<()> {
    if matches!(line, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) || line.contains(&0) {
        bail!(
            "it looks like UTF-16 or binary data; save it as UTF-8 (iconv -f UTF-16 -t UTF-8), {AS_IT_IS}"
        );
    }
    if let Err(error) = str::from_utf8(line)
        && (error.error_len().is_some() || !is_cut)
    {
        bail!("byte {} is not UTF-8; save the input as UTF-8, {AS_IT_IS}", error.valid_up_to() + 1);
    }
    ensure!(
        !line.contains(&b'\r'),
        "it holds a carriage return; if lines end in CR alone, convert them (tr '\\r' '\\n'), {AS_IT_IS}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(input: &[u8], is_raw: bool) -> Result<Vec<Vec<u8>>, String> {
        let (mut reader, mut lines) = (Lines::new(input, is_raw, 8), Vec::new());
        loop {
            let before = lines.len();
            reader.read_some(&mut lines).map_err(|error| format!("{error:#}"))?;
            if lines.len() == before {
                return Ok(lines);
            }
        }
    }

    #[test]
    fn marks_and_line_endings_are_no_part_of_a_line() {
        for input in ["12345678\n\nb\n", "12345678\n\nb", "\u{feff}12345678\r\n\r\nb\r\n"] {
            assert_eq!(read(input.as_bytes(), false).unwrap(), [&b"12345678"[..], b"", b"b"]);
        }
        assert_eq!(read(UTF8_BOM, false), Ok(vec![]));
    }

    #[test]
    fn raw_lines_keep_every_byte() {
        let lines = read(b"\xef\xbb\xbfa\r\n\0\xff", true).unwrap();
        assert_eq!(lines, [&b"\xef\xbb\xbfa\r"[..], b"\0\xff"]);
    }

    #[test]
    fn doubtful_input_is_refused_with_its_line_and_cause() {
        for (input, expected) in [
            (&b"\xff\xfea\0\n\0"[..], "line 1: it looks like UTF-16"),
            (b"a\0\n\0", "line 1: it looks like UTF-16"),
            (b"a\ncaf\xe9\n", "line 2: byte 4 is not UTF-8"),
            (b"one\rtwo\rthree\rfour\r", "line 1: it holds a carriage return"),
            (b"123456789\n", "line 1: it is longer than 8 bytes"),
            ("a€€€€€€€€".as_bytes(), "line 1: it is longer than 8 bytes"),
        ] {
            let error = read(input, false).unwrap_err();
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
