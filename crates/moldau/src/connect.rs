//! The options with which every client command reaches a cluster.

use std::path::PathBuf;

use anyhow::{Context, anyhow, bail, ensure};
use moldau_client::consumer::ConsumerConfig;
use moldau_client::producer::ProducerConfig;
use moldau_client::{Client, ClientConfig};
use moldau_config::properties;

const DEFAULT_SERVER: &str = "127.0.0.1:9092";
const HEADING: &str = "Connection";

#[derive(clap::Args)]
pub(crate) struct Connect {
    /// Brokers to ask first, separated by commas [default: 127.0.0.1:9092]
    #[arg(short, long, value_name = "HOST:PORT", aliases = ["brokers", "broker-list"])]
    #[arg(help_heading = HEADING)]
    bootstrap_server: Option<String>,

    /// A client setting by its Kafka name, such as client.id=reports; may be repeated
    #[arg(short = 'X', value_name = "KEY=VALUE")]
    #[arg(help_heading = HEADING)]
    client_settings: Vec<String>,

    /// Read settings from ~/.config/moldau/NAME.properties; -b and -X override them
    #[arg(long, value_name = "NAME")]
    #[arg(help_heading = HEADING)]
    profile: Option<String>,
}

impl Connect {
    pub(crate) async fn client(&self) -> anyhow::Result<Client> {
        self.client_with(&[], |_, _| Ok(())).await
    }

    /// Hands the settings that are among `keys` to `set`: the profile's first, then those of `-X`.
    pub(crate) async fn client_with(
        &self,
        keys: &[&str],
        mut set: impl FnMut(&str, &str) -> moldau_client::Result<()>,
    ) -> anyhow::Result<Client> {
        let mut config = ClientConfig::new(DEFAULT_SERVER);
        let mut apply = |key: &str, value: &str| match key {
            _ if ClientConfig::KEYS.contains(&key) => Ok(config.set(key, value)?),
            _ if keys.contains(&key) => Ok(set(key, value)?),
            "security.protocol" if value.trim().eq_ignore_ascii_case("plaintext") => Ok(()),
            "security.protocol" => bail!("`security.protocol` can only be PLAINTEXT"),
            _ => Err(unknown_setting(key, keys)),
        };
        if let Some(name) = &self.profile {
            let path = profile_path(name)?;
            let profile = properties::read(&path)
                .with_context(|| format!("cannot read profile {name:?} from {}", path.display()))?;
            // Going on would quietly reach the default broker instead of the one that was meant.
            ensure!(
                !profile.is_empty(),
                "{} holds no settings; write a line such as bootstrap.servers=HOST:9092",
                path.display()
            );
            for line in profile {
                if keys.contains(&&*line.key) || !is_for_some_commands(&line.key) {
                    apply(&line.key, &line.value)
                        .with_context(|| format!("{}, line {}", path.display(), line.line))?;
                }
            }
        }
        for setting in &self.client_settings {
            let (key, value) = setting.split_once('=').context("-X takes KEY=VALUE")?;
            apply(key.trim(), value)?;
        }
        if let Some(servers) = &self.bootstrap_server {
            config.bootstrap_servers.clone_from(servers);
        }
        Ok(Client::connect_with(config).await?)
    }
}

/// One profile serves every command, so it may hold settings that this one has no use for.
fn is_for_some_commands(key: &str) -> bool {
    ProducerConfig::KEYS.contains(&key) || ConsumerConfig::KEYS.contains(&key)
}

/// Does not quote the value, which may be a secret.
fn unknown_setting(key: &str, keys: &[&str]) -> anyhow::Error {
    let known = [ClientConfig::KEYS, keys].concat().join(", ");
    anyhow!("this command has no setting `{key}`; it takes {known}")
}

fn profile_path(name: &str) -> anyhow::Result<PathBuf> {
    ensure!(
        !name.is_empty() && !name.contains(std::path::is_separator),
        "--profile takes a name, not a path: `prod` reads ~/.config/moldau/prod.properties"
    );
    let directory = std::env::var_os("XDG_CONFIG_HOME")
        .map(PathBuf::from)
        .filter(|directory| directory.is_absolute())
        .or_else(|| Some(std::env::home_dir()?.join(".config")))
        .context("cannot find profiles: set HOME or XDG_CONFIG_HOME")?;
    Ok(directory.join("moldau").join(format!("{name}.properties")))
}
