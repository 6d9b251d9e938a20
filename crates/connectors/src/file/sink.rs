//! Appends each value to a file, as a line.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;

use moldau_connect::{
    Config, Connector, Context, Error, Offsets, Received, Rejects, Result, Setting, Sink,
};
use moldau_formats::Value;

use super::{is_same_file, open};

pub(crate) struct FileSink {
    cx: Context,
    file: File,
    buffer: Vec<u8>,
    is_synced: bool,
}

impl Connector for FileSink {
    const CLASSES: &[&str] = &["org.apache.kafka.connect.file.FileStreamSinkConnector"];

    fn settings() -> Vec<Setting> {
        vec![Setting::path("file", "The file to append to.").required()]
    }

    fn most_tasks(_: &Config) -> usize {
        1
    }
}

fn open_to_append(cx: &Context) -> Result<File> {
    let path = Path::new(cx.config.text("file"));
    let file = open(&cx.roots, path, OpenOptions::new().read(true).append(true).create(true))?;
    let mut file = file
        .ok_or_else(|| Error::new(format!("the directory of {} does not exist", path.display())))?;
    // A crash may have torn the last line, and the next must not become part of it.
    let (mut last, length) = (*b"\n", file.metadata()?.len());
    file.read_at(&mut last, length.saturating_sub(1))?;
    if last != *b"\n" {
        file.write_all(b"\n")?;
    }
    if let Some(directory) = cx.roots.resolve(path)?.parent() {
        File::open(directory)?.sync_all()?;
    }
    Ok(file)
}

impl Sink for FileSink {
    async fn start(cx: Context) -> Result<Self> {
        Ok(Self { file: open_to_append(&cx)?, cx, buffer: Vec::new(), is_synced: true })
    }

    async fn put(&mut self, records: &[Received], _: &mut Rejects) -> Result<()> {
        let (own, present) =
            (self.file.metadata()?, self.cx.roots.resolve(self.cx.config.text("file"))?.metadata());
        if !present.is_ok_and(|it| is_same_file(&it, &own)) {
            self.file.sync_data()?;
            self.file = open_to_append(&self.cx)?;
        }
        self.buffer.clear();
        for Received { record, .. } in records {
            match &record.value.value {
                Value::String(text) => self.buffer.extend_from_slice(text.as_bytes()),
                Value::Bytes(bytes) => self.buffer.extend_from_slice(bytes),
                other => self.buffer.extend_from_slice(other.to_text().as_bytes()),
            }
            self.buffer.push(b'\n');
        }
        self.is_synced = false;
        Ok(self.file.write_all(&self.buffer)?)
    }

    async fn flush(&mut self, _: &mut Offsets) -> Result<()> {
        if !std::mem::replace(&mut self.is_synced, true) {
            self.file.sync_data()?;
        }
        Ok(())
    }
}
