//! The options with which every client command reaches a cluster.

mod services;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, anyhow, ensure};
use moldau_client::consumer::ConsumerConfig;
use moldau_client::producer::ProducerConfig;
use moldau_client::{Client, ClientConfig};
use moldau_config::ConfigMap;
use moldau_config::properties::{self, Property};
use moldau_formats::registry::Registry;

use self::services::Access;
pub(crate) use self::services::Api;
use crate::output::printable;

const DEFAULT_SERVER: &str = "127.0.0.1:9092";
const HEADING: &str = "Connection";
const PASSWORD_VARIABLE: &str = "MOLDAU_PASSWORD";
/// How the keys of TLS and SASL begin that only tune Java's client, or say what is so anyway.
const HARMLESS: &[&str] = &[
    "sasl.kerberos.",
    "sasl.login.connect.",
    "sasl.login.read.",
    "sasl.login.refresh.",
    "sasl.login.retry.",
    "ssl.keymanager.",
    "ssl.secure.random.",
    "ssl.trustmanager.",
];

#[derive(Default, clap::Args)]
pub(crate) struct Connect {
    /// Brokers to ask first, as HOST:PORT separated by commas [default: 127.0.0.1:9092]
    #[arg(short, long, value_name = "HOSTS", aliases = ["brokers", "broker-list"])]
    #[arg(help_heading = HEADING)]
    bootstrap_server: Option<String>,

    /// The Schema Registry [default: port 8081 of the first broker's host]
    #[arg(long, value_name = "URL", aliases = ["schema-registry", "schema-registry-url"])]
    #[arg(help_heading = HEADING)]
    registry: Option<String>,

    /// Log in as this user, with the password in MOLDAU_PASSWORD, or else asked for
    #[arg(long, value_name = "USER")]
    #[arg(help_heading = HEADING)]
    login: Option<String>,

    /// Encrypt the connections
    #[arg(long)]
    #[arg(help_heading = HEADING)]
    tls: bool,

    /// Encrypt, and trust the authorities in this PEM or PKCS#12 file instead of the system's
    #[arg(long, value_name = "FILE")]
    #[arg(help_heading = HEADING)]
    truststore: Option<PathBuf>,

    /// A client setting by its Kafka name, such as client.id=reports; may be repeated
    #[arg(short = 'X', value_name = "KEY=VALUE")]
    #[arg(help_heading = HEADING)]
    client_settings: Vec<String>,

    /// Read settings from a Kafka client.properties file; flags override them
    #[arg(long, value_name = "FILE", aliases = ["producer.config", "consumer.config"])]
    #[arg(help_heading = HEADING)]
    command_config: Option<PathBuf>,

    /// Read settings from ~/.config/moldau/NAME.properties; flags override them
    #[arg(long, value_name = "NAME")]
    #[arg(help_heading = HEADING)]
    profile: Option<String>,

    /// So that it is asked for only once.
    #[arg(skip)]
    password: OnceLock<String>,
}

impl Connect {
    /// For a second cluster, which shares none of the flags.
    pub(crate) fn other(servers: &str, command_config: Option<PathBuf>) -> Self {
        Self { bootstrap_server: Some(servers.into()), command_config, ..Self::default() }
    }

    pub(crate) async fn client(&self) -> anyhow::Result<Client> {
        self.client_with(&[], |_, _| Ok(())).await
    }

    /// Hands the settings that are among `keys` to `set`: the profile's first, then those of
    /// `--command-config`, then those of `-X`.
    pub(crate) async fn client_with(
        &self,
        keys: &[&str],
        set: impl FnMut(&str, &str) -> moldau_client::Result<()>,
    ) -> anyhow::Result<Client> {
        Ok(Client::connect_with(self.gather(keys, set)?.0).await?)
    }

    /// Asks no broker.
    pub(crate) fn registry(&self) -> anyhow::Result<Registry> {
        self.access()?.registry(self.registry.as_deref())
    }

    /// Another service, at `url` or else beside the first broker.
    pub(crate) fn api(&self, url: Option<&str>, usual_port: u16) -> anyhow::Result<Api> {
        self.access()?.api(url, usual_port)
    }

    fn access(&self) -> anyhow::Result<Access> {
        let (brokers, mut settings) =
            self.gather(&[ProducerConfig::KEYS, ConsumerConfig::KEYS].concat(), |_, _| Ok(()))?;
        settings.extend(
            self.truststore
                .iter()
                .map(|it| ("ssl.truststore.location".into(), it.display().to_string())),
        );
        Ok(Access {
            brokers,
            settings,
            login: self.login.clone().zip(self.password.get().cloned()),
        })
    }

    /// Also returns all the settings as text.
    fn gather(
        &self,
        keys: &[&str],
        mut set: impl FnMut(&str, &str) -> moldau_client::Result<()>,
    ) -> anyhow::Result<(ClientConfig, ConfigMap)> {
        let (mut config, mut all) = (ClientConfig::new(DEFAULT_SERVER), ConfigMap::new());
        let mut apply = |key: &str, value: &str| {
            all.insert(key.into(), value.into());
            match key {
                _ if services::KEYS.contains(&key) => Ok(()),
                _ if keys.contains(&key) => Ok(set(key, value)?),
                _ if ClientConfig::KEYS.contains(&key) || is_about_security(key) => {
                    Ok(config.set(key, value)?)
                }
                _ => Err(unknown_setting(key, keys)),
            }
        };
        for (path, line) in self.read_files()? {
            if keys.contains(&&*line.key) || !is_for_some_commands(&line.key) {
                apply(&line.key, &line.value)
                    .with_context(|| format!("{}, line {}", path.display(), line.line))?;
            }
        }
        for setting in &self.client_settings {
            let (key, value) = setting.split_once('=').context("-X takes KEY=VALUE")?;
            apply(key.trim(), value)?;
        }
        Ok((self.apply_flags(config)?, all))
    }

    fn read_files(&self) -> anyhow::Result<Vec<(PathBuf, Property)>> {
        let mut all = Vec::new();
        if let Some(name) = &self.profile {
            let path = profile_path(name)?;
            all.extend(read_profile(name, &path)?.into_iter().map(|line| (path.clone(), line)));
        }
        if let Some(path) = &self.command_config {
            all.extend(read_kafka_file(path)?.into_iter().map(|line| (path.clone(), line)));
        }
        Ok(all)
    }

    fn apply_flags(&self, mut config: ClientConfig) -> anyhow::Result<ClientConfig> {
        if let Some(servers) = &self.bootstrap_server {
            config.bootstrap_servers.clone_from(servers);
        }
        if self.tls {
            config = config.with_tls();
        }
        if let Some(path) = &self.truststore {
            config = config.with_truststore(path);
        }
        if let Some(user) = &self.login {
            let password = self.password.get().cloned().map_or_else(|| password_of(user), Ok)?;
            config = config.with_password(user, self.password.get_or_init(|| password));
        }
        Ok(config)
    }
}

fn password_of(user: &str) -> anyhow::Result<String> {
    let password = match std::env::var_os(PASSWORD_VARIABLE) {
        Some(value) => {
            value.into_string().map_err(|_| anyhow!("{PASSWORD_VARIABLE} is not UTF-8"))?
        }
        None => {
            let missing =
                || format!("there is no terminal to ask for the password; set {PASSWORD_VARIABLE}");
            // Either of the two may be a pipe, and the question goes past both.
            ensure!(io::stdin().is_terminal() || io::stderr().is_terminal(), missing());
            rpassword::prompt_password(format!("Password for {user:?}: ")).with_context(missing)?
        }
    };
    ensure!(
        !password.is_empty(),
        "the password is empty; type it, or put it in {PASSWORD_VARIABLE}"
    );
    Ok(password)
}

fn read_profile(name: &str, path: &Path) -> anyhow::Result<Vec<Property>> {
    let profile = properties::read(path)
        .with_context(|| format!("cannot read profile {name:?} from {}", path.display()))?;
    // Going on would quietly reach the default broker instead of the one that was meant.
    ensure!(
        !profile.is_empty(),
        "{} holds no settings; write a line such as bootstrap.servers=HOST:9092",
        path.display()
    );
    Ok(profile)
}

/// The file was written for other programs, so what only they know is left out. A key of TLS or
/// SASL stays, to be refused, since going without it may be less safe than its author meant.
fn read_kafka_file(path: &Path) -> anyhow::Result<Vec<Property>> {
    let lines =
        properties::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (kept, foreign): (Vec<_>, Vec<_>) =
        lines.into_iter().partition(|Property { key, .. }| {
            ClientConfig::KEYS.contains(&&**key)
                || services::KEYS.contains(&&**key)
                || is_for_some_commands(key)
                || (is_about_security(key) && !HARMLESS.iter().any(|start| key.starts_with(start)))
        });
    if !foreign.is_empty() {
        // The rest of a broken JAAS line reads as a key, and may be a password.
        let name = |it: &Property| match it.key.contains('.') && !it.value.is_empty() {
            true => it.key.clone(),
            false => format!("line {}", it.line),
        };
        let names = Vec::from_iter(foreign.iter().map(name)).join(", ");
        tracing::warn!("{}", printable(&format!("without effect in {}: {names}", path.display())));
    }
    Ok(kept)
}

fn is_about_security(key: &str) -> bool {
    ["security.", "ssl.", "sasl."].iter().any(|start| key.to_ascii_lowercase().starts_with(start))
}

/// One file serves every command, so it may hold settings that this one has no use for.
fn is_for_some_commands(key: &str) -> bool {
    ProducerConfig::KEYS.contains(&key) || ConsumerConfig::KEYS.contains(&key)
}

/// Does not quote the value, which may be a secret.
fn unknown_setting(key: &str, keys: &[&str]) -> anyhow::Error {
    let known = ClientConfig::KEYS.iter().chain(keys).filter(|key| !is_about_security(key));
    let known = Vec::from_iter(known.copied()).join(", ");
    anyhow!("this command has no setting `{key}`; it takes {known}, and those of TLS and SASL")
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
