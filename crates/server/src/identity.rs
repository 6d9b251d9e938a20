//! The file that makes a directory Moldau's, and says whose data it holds.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use moldau_config::BrokerConfig;
use moldau_config::properties::{self, Property};
use moldau_wire::Uuid;

pub(crate) const FILE_NAME: &str = "moldau.properties";
/// Where the file is written before it is renamed. A crash may leave this behind.
pub(crate) const DRAFT_NAME: &str = "moldau.properties.new";
/// The layout of the whole directory.
const FORMAT_VERSION: u32 = 1;

#[derive(Debug)]
pub(crate) struct Identity {
    pub(crate) node_id: i32,
    /// Tells this directory from an earlier one of the same node that was wiped.
    pub(crate) directory_id: Uuid,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error("cannot read its {FILE_NAME}: {0}")]
    Unreadable(#[from] properties::Error),
    #[error("its {FILE_NAME} has no valid `{0}`; restore that file from a backup")]
    Damaged(&'static str),
    #[error("it has format {0}, and this Moldau reads format {FORMAT_VERSION}; run a newer Moldau")]
    Newer(u32),
}

impl Identity {
    pub(crate) fn generate(config: &BrokerConfig) -> io::Result<Self> {
        Ok(Self { node_id: config.node_id, directory_id: random_id()? })
    }

    pub(crate) fn read(directory: &Path) -> Result<Self, ReadError> {
        let file = properties::read(&directory.join(FILE_NAME))?;
        // The version comes first, because a newer format may have other keys.
        match field(&file, "format.version")? {
            FORMAT_VERSION => Ok(Self {
                node_id: field(&file, "node.id")?,
                directory_id: field(&file, "directory.id")?,
            }),
            0 => Err(ReadError::Damaged("format.version")),
            newer => Err(ReadError::Newer(newer)),
        }
    }

    /// After a crash the file is either whole or absent.
    pub(crate) fn write(&self, directory: &Path) -> io::Result<()> {
        let Self { node_id, directory_id } = self;
        let text = format!(
            "# Identifies this Moldau data directory. Do not edit it.\n\
             format.version={FORMAT_VERSION}\n\
             node.id={node_id}\n\
             directory.id={directory_id}\n"
        );
        let draft = directory.join(DRAFT_NAME);
        let mut file = File::create(&draft)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(draft, directory.join(FILE_NAME))?;
        File::open(directory)?.sync_all()
    }
}

fn field<T: std::str::FromStr>(file: &[Property], key: &'static str) -> Result<T, ReadError> {
    let property = file.iter().rfind(|property| property.key == key && !property.value.is_empty());
    property.and_then(|property| property.value.parse().ok()).ok_or(ReadError::Damaged(key))
}

fn random_id() -> io::Result<Uuid> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(Uuid::from_random(u128::from_be_bytes(bytes)))
}
