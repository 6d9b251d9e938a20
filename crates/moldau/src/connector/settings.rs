//! A connector's settings, from a file and from the command line.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, bail};
use moldau_config::properties;
use serde_json::{Map, Value};

#[derive(clap::Args)]
pub(super) struct Settings {
    /// A JSON or properties file, or - for standard input; then any KEY=VALUE, which override it
    #[arg(value_name = "FILE | KEY=VALUE", required = true)]
    sources: Vec<String>,
}

impl Settings {
    /// JSON may be a whole request, with `name` and `config`. `KEY=` gives null.
    pub(super) fn read(&self) -> anyhow::Result<Map<String, Value>> {
        let mut all = Map::new();
        for source in &self.sources {
            match source.split_once('=').filter(|_| !Path::new(source).is_file()) {
                Some((key, value)) => {
                    _ = all
                        .insert(key.trim().into(), Some(value).filter(|it| !it.is_empty()).into())
                }
                None => {
                    all.extend(read_file(source).with_context(|| format!("cannot read {source}"))?)
                }
            }
        }
        Ok(all)
    }
}

fn read_file(path: &str) -> anyhow::Result<Map<String, Value>> {
    let input: Box<dyn Read> =
        if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let text = properties::read_text(input)?;
    if !text.trim_start().starts_with(['{', '[']) {
        return Ok(properties::parse_text(&text)?
            .into_iter()
            .map(|it| (it.key, it.value.into()))
            .collect());
    }
    let Value::Object(mut whole) = serde_json::from_str(&text)? else {
        bail!("it has to be one JSON object")
    };
    match whole.remove("config") {
        Some(Value::Object(mut config)) => {
            config.extend(whole.remove_entry("name"));
            Ok(config)
        }
        Some(_) => bail!("its `config` has to be an object"),
        None => Ok(whole),
    }
}
