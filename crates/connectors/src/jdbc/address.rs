//! From a JDBC URL to a driver's options.

use std::time::Duration;

use moldau_connect::{Config, Error, Result, Roots};
use sqlx::ConnectOptions;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::sqlite::SqliteConnectOptions;
use url::Url;

const KEY: &str = "connection.url";

#[derive(Clone)]
pub(super) enum Address {
    Postgres(PgConnectOptions),
    MySql(MySqlConnectOptions),
    Sqlite(SqliteConnectOptions),
}

struct Server {
    url: Url,
    host: String,
    user: String,
    password: String,
}

impl Address {
    pub(super) fn new(config: &Config, roots: &Roots, is_written: bool) -> Result<Self> {
        let text = config.text(KEY).strip_prefix("jdbc:").unwrap_or(config.text(KEY));
        let address = match text.split_once(':') {
            Some(("postgresql" | "postgres", _)) => {
                Server::new(text, config).and_then(|it| it.postgres(config, roots))
            }
            Some(("mysql" | "mariadb", _)) => {
                Server::new(text, config).and_then(|it| it.mysql(config, roots))
            }
            Some(("sqlite", path)) => {
                let path = path.strip_prefix("file:").unwrap_or(path);
                roots.resolve(path.split('?').next().unwrap_or(path)).map(|path| {
                    let options = SqliteConnectOptions::new()
                        .filename(path)
                        .busy_timeout(Duration::from_secs(5));
                    Self::Sqlite(
                        options
                            .read_only(!is_written)
                            .create_if_missing(is_written)
                            .disable_statement_logging(),
                    )
                })
            }
            _ => Err(Error::new(
                "it has to begin with jdbc:postgresql:, jdbc:mysql:, jdbc:mariadb: or jdbc:sqlite:. For other \
                 databases, see \"Java connectors\" in docs/connect.md",
            )),
        };
        address.map_err(|it| Error::setting(KEY, it))
    }
}

impl Server {
    fn new(text: &str, config: &Config) -> Result<Self> {
        let url = Url::parse(text).map_err(|it| {
            Error::new(format!("it is not like jdbc:KIND://HOST:PORT/DATABASE: {it}"))
        })?;
        let host = url.host_str().filter(|it| !it.is_empty() && !it.contains([',', '%']));
        let host = host
            .ok_or_else(|| Error::new("it has to name one host"))?
            .trim_matches(['[', ']'])
            .to_owned();
        let mut server = Self { url, host, user: String::new(), password: String::new() };
        let decoded = |text: &str| {
            url::form_urlencoded::parse(
                format!("={}", text.replace('+', "%2B").replace('&', "%26")).as_bytes(),
            )
            .map(|it| it.1.into_owned())
            .collect()
        };
        server.user =
            (config.get("connection.user").map(String::from).or(server.parameter("user")))
                .unwrap_or_else(|| decoded(server.url.username()));
        // Never left unset, or the driver would send one from the worker's environment.
        server.password = (config
            .verbatim("connection.password")
            .map(String::from)
            .or(server.parameter("password")))
        .unwrap_or_else(|| decoded(server.url.password().unwrap_or_default()));
        Ok(server)
    }

    fn parameter(&self, name: &str) -> Option<String> {
        self.url.query_pairs().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1.into())
    }

    fn is_on(&self, name: &str) -> bool {
        self.parameter(name).is_some_and(|it| !it.eq_ignore_ascii_case("false"))
    }

    fn database(&self) -> Option<&str> {
        self.url.path().strip_prefix('/').filter(|it| !it.is_empty())
    }

    fn postgres(&self, config: &Config, roots: &Roots) -> Result<Address> {
        let mut options = (PgConnectOptions::new_without_pgpass()
            .host(&self.host)
            .port(self.url.port().unwrap_or(5432)))
        .username(&self.user)
        .password(&self.password)
        .database(self.database().unwrap_or(&self.user))
        .application_name(&format!("moldau {}", config.text("name")));
        let usual = if self.is_on("ssl") { PgSslMode::VerifyFull } else { PgSslMode::Prefer };
        options = options.ssl_mode(
            self.parameter("sslmode").map_or(Ok(usual), |it| it.parse()).map_err(Error::new)?,
        );
        if let Some(path) = self.parameter("sslrootcert") {
            options = options.ssl_root_cert(roots.resolve(path)?);
        }
        if let Some((certificate, key)) = self.parameter("sslcert").zip(self.parameter("sslkey")) {
            options = options
                .ssl_client_cert(roots.resolve(certificate)?)
                .ssl_client_key(roots.resolve(key)?);
        }
        Ok(Address::Postgres(
            options
                .options(self.parameter("currentSchema").map(|it| ("search_path", it)))
                .disable_statement_logging(),
        ))
    }

    fn mysql(&self, config: &Config, roots: &Roots) -> Result<Address> {
        let mut options = MySqlConnectOptions::new()
            .host(&self.host)
            .port(self.url.port().unwrap_or(3306))
            .username(&self.user);
        options = self.database().into_iter().fold(options, MySqlConnectOptions::database);
        if !self.password.is_empty() {
            options = options.password(&self.password);
        }
        let mode = match self
            .parameter("sslMode")
            .map(|it| it.to_lowercase().replace('-', "_"))
            .as_deref()
        {
            Some("verify_full") => MySqlSslMode::VerifyIdentity,
            Some("trust") => MySqlSslMode::Required,
            Some("disable") => MySqlSslMode::Disabled,
            Some(other) => other.parse().map_err(Error::new)?,
            None if self.is_on("verifyServerCertificate") => MySqlSslMode::VerifyCa,
            None if self.is_on("useSSL") || self.is_on("requireSSL") => MySqlSslMode::Required,
            None => MySqlSslMode::Preferred,
        };
        if let Some(path) = self.parameter("serverSslCert") {
            options = options.ssl_ca(roots.resolve(path)?);
        }
        let zone = Some(config.text("db.timezone")).filter(|it| *it != "UTC").unwrap_or("+00:00");
        Ok(Address::MySql(
            options.ssl_mode(mode).timezone(zone.to_owned()).disable_statement_logging(),
        ))
    }
}
