//! Follows a file as `tail -F` does.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use moldau_connect::{
    Batch, Config, Connector, Context, Datum, Error, Record, Result, Setting, Source,
};
use serde_json::{Value as Json, json};

use super::rotation::{Bookmark, rotated};
use super::{is_same_file, open};

const CHUNK_BYTES: usize = 256 << 10;
const MAX_LINE_BYTES: usize = 64 << 20;
const AT_THE_END: Duration = Duration::from_millis(50);
const WHILE_MISSING: Duration = Duration::from_millis(500);
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(crate) struct FileSource {
    cx: Context,
    path: PathBuf,
    topic: Arc<str>,
    partition: Json,
    bookmark: Bookmark,
    /// When the file that the bookmark is in was last written, in milliseconds.
    modified: Option<u64>,
    /// Not the one at `path`, while an earlier one is being read to its end.
    file: Option<File>,
    buffer: Vec<u8>,
    has_warned: bool,
}

impl Connector for FileSource {
    const CLASSES: &[&str] = &["org.apache.kafka.connect.file.FileStreamSourceConnector"];

    fn settings() -> Vec<Setting> {
        vec![
            Setting::path("file", "The file to follow.").required(),
            Setting::text("topic", "The topic for its lines.").required(),
            Setting::number("batch.size", 1, "The most lines that are taken at once.")
                .default("2000"),
            Setting::number(
                "last.line.wait.ms",
                0,
                "A last line without a newline counts once the file has not changed for this long.",
            )
            .default("5000"),
        ]
    }

    fn most_tasks(_: &Config) -> usize {
        1
    }
}

impl Source for FileSource {
    fn topics(config: &Config) -> Option<Vec<String>> {
        Some(vec![config.text("topic").into()])
    }

    fn check_offset(partition: &Json, offset: &Json) -> Result<()> {
        let is_sound = partition["filename"].is_string() && offset["position"].is_u64();
        is_sound.then_some(()).ok_or_else(|| {
            Error::new(
                "a file's partition has its `filename`, and its offset a `position` in bytes",
            )
        })
    }

    async fn start(cx: Context) -> Result<Self> {
        let (path, topic) = (cx.config.text("file").into(), cx.config.text("topic").into());
        let partition = json!({"filename": cx.config.text("file")});
        let bookmark = cx.offset(&partition).map_or(Bookmark::default(), |it| Bookmark {
            position: it["position"].as_u64().unwrap_or(0),
            fingerprint: it["fingerprint"].as_u64().map(|it| it as u32),
        });
        let mut source = Self {
            modified: cx.offset(&partition).and_then(|it| it["modified"].as_u64()),
            cx,
            path,
            topic,
            partition,
            bookmark,
            file: None,
            buffer: vec![0; CHUNK_BYTES],
            has_warned: false,
        };
        source.file = source.locate()?;
        Ok(source)
    }

    async fn poll(&mut self, batch: &mut Batch) -> Result<Duration> {
        let Some(file) = self.file.take().map_or_else(|| self.locate(), |it| Ok(Some(it)))? else {
            return Ok(WHILE_MISSING);
        };
        // From the byte before, which tells whether the last line was taken without its newline.
        let lead = usize::from(self.bookmark.position > 0);
        let length = file.read_at(&mut self.buffer, self.bookmark.position - lead as u64)?;
        // Only after the read, or the file could be cut and refilled in between.
        if length < lead || !self.bookmark.fits(&file) {
            return Ok(Duration::ZERO);
        }
        let has_line = memchr::memchr(b'\n', &self.buffer[lead..length]).is_some();
        if !has_line && length == self.buffer.len() {
            self.file = Some(file);
            return self.grow_buffer();
        }
        let successor = if has_line { None } else { self.successor(&file)? };
        let quiet = file.metadata()?.modified()?.elapsed().unwrap_or_default();
        let is_whole = !has_line
            && (successor.is_some() || quiet >= self.cx.config.millis("last.line.wait.ms"));
        let taken = self.take_lines(lead, length, is_whole, batch)?;
        if taken > 0 {
            let position = self.bookmark.position + taken as u64;
            self.bookmark = Bookmark::at(&file, position)
                .unwrap_or(Bookmark { position, fingerprint: Some(0) });
            self.modified = Some(millis(file.metadata()?.modified()?));
            batch.reach(
                &self.partition,
                json!({"position": position, "fingerprint": self.bookmark.fingerprint, "modified": self.modified}),
            );
        }
        let is_drained = file.metadata()?.len() <= self.bookmark.position;
        let Some(next) = successor.filter(|_| is_drained) else {
            self.file = Some(file);
            return Ok(if has_line { Duration::ZERO } else { AT_THE_END });
        };
        // An editor saves by replacing the file, and what was read is then still in the new one.
        if file.metadata()?.nlink() > 0 || !self.bookmark.fits(&next) {
            self.bookmark = Bookmark::default();
        }
        self.file = Some(next);
        Ok(Duration::ZERO)
    }
}

fn millis(time: std::time::SystemTime) -> u64 {
    time.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

impl FileSource {
    fn open(&self, path: &Path) -> Result<Option<File>> {
        open(&self.cx.roots, path, OpenOptions::new().read(true))
    }

    /// The file that the bookmark belongs to, or else the present one from its beginning.
    fn locate(&mut self) -> Result<Option<File>> {
        let present = self.open(&self.path)?;
        if present.as_ref().is_some_and(|it| self.bookmark.fits(it)) {
            return Ok(present);
        }
        let earlier = if self.bookmark.fingerprint.is_some() {
            rotated(&self.cx.roots, &self.path)?
        } else {
            Vec::new()
        };
        let (own, others): (Vec<_>, Vec<_>) =
            earlier.into_iter().partition(|it| self.bookmark.fits(&it.1));
        if let Some((_, own)) = own.into_iter().next_back() {
            return Ok(Some(own));
        }
        // It has been compressed or deleted, and later ones may have been rotated too.
        if let Some((_, later)) =
            others.into_iter().find(|it| self.modified.is_some_and(|own| millis(it.0) > own))
        {
            self.bookmark = Bookmark::default();
            return Ok(Some(later));
        }
        let (name, path) = (&self.cx.name, self.path.display());
        if present.is_some() {
            tracing::info!(
                "{name} reads {path} from its beginning, because it has been cut or replaced"
            );
            self.bookmark = Bookmark::default();
        } else if !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!("{name} waits for {path}, which does not exist");
        }
        Ok(present)
    }

    /// The file that comes after this one. Until that has something, the writer may not have moved on.
    fn successor(&self, file: &File) -> Result<Option<File>> {
        let own = file.metadata()?;
        let is_other =
            |it: &File| it.metadata().is_ok_and(|it| !is_same_file(&it, &own) && it.len() > 0);
        let Some(present) = self.open(&self.path)?.filter(is_other) else { return Ok(None) };
        let (changed_at, mut earlier) =
            (own.modified()?, rotated(&self.cx.roots, &self.path)?.into_iter());
        // An editor's backup of a file that it has replaced holds nothing new.
        let between = earlier.find(|it| {
            (own.nlink() > 0 || !self.bookmark.fits(&it.1)) && it.0 > changed_at && is_other(&it.1)
        });
        Ok(Some(between.map_or(present, |it| it.1)))
    }

    fn grow_buffer(&mut self) -> Result<Duration> {
        if self.buffer.len() >= MAX_LINE_BYTES {
            let (path, position) = (self.path.display(), self.bookmark.position);
            return Err(Error::new(format!(
                "at byte {position}, {path} has a line of over 64 MiB; is it text?"
            )));
        }
        self.buffer.resize(self.buffer.len() * 4, 0);
        Ok(Duration::ZERO)
    }

    /// Of `buffer[lead..length]`. Returns how many bytes that has used up.
    fn take_lines(
        &self,
        lead: usize,
        length: usize,
        is_whole: bool,
        batch: &mut Batch,
    ) -> Result<usize> {
        let all = &self.buffer[lead..length];
        let mut rest = match (&self.buffer[..lead], all) {
            ([], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) => {
                return Err(Error::new(format!(
                    "{} is in UTF-16; save it as UTF-8",
                    self.path.display()
                )));
            }
            ([], _) => all.strip_prefix(BYTE_ORDER_MARK).unwrap_or(all),
            (b"\n", _) => all,
            (_, _) => all.strip_prefix(b"\n").or(all.strip_prefix(b"\r\n")).unwrap_or(all),
        };
        for _ in 0..self.cx.config.count("batch.size") {
            let end = memchr::memchr(b'\n', rest)
                .or((is_whole && !rest.is_empty()).then_some(rest.len()));
            let Some(end) = end else { break };
            let line = rest[..end].strip_suffix(b"\r").unwrap_or(&rest[..end]);
            batch.push(Record::new(&self.topic, Datum::text(line)));
            rest = rest.get(end + 1..).unwrap_or_default();
        }
        Ok(all.len() - rest.len())
    }
}
