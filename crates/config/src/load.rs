//! Gathers a node's static settings from a file, the environment and the command line.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use crate::catalog::BROKER_KEYS;
use crate::connect::{self, WorkerFile};
use crate::error::excerpt;
use crate::key::Case;
use crate::validate::declared_broker_key;
use crate::{ConfigError, ConfigMap, Settings, environment, kafka_only, properties};

/// Where static settings come from, weakest first.
#[derive(Default)]
pub struct Sources {
    /// A `server.properties`.
    pub file: Option<PathBuf>,
    /// The whole environment. `MOLDAU_*` overrides `KAFKA_*`.
    pub environment: Vec<(OsString, OsString)>,
    /// The arguments of `--set`, each `KEY=VALUE`.
    pub set: Vec<String>,
}

/// A node's static settings, and what its operator should hear about them.
#[derive(Debug)]
#[non_exhaustive]
pub struct Loaded {
    pub settings: Settings,
    /// One line for each thing that was set in vain.
    pub warnings: Vec<String>,
    /// If the file is that of a Connect worker, the cluster that it names.
    pub cluster_of_worker: Option<String>,
}

/// Where a setting was made.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    File { path: PathBuf, line: usize },
    Variable(String),
    CommandLine,
}

/// Why a node cannot start with the settings that it was given.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot read the settings in {}: {problem}", path.display())]
    File { path: PathBuf, problem: properties::Error },
    #[error("{origin}: {problem}")]
    Setting { origin: Origin, problem: ConfigError },
    /// A conflict in which the key at fault has its default.
    #[error(transparent)]
    Conflict(ConfigError),
    #[error("--set {key}: expected KEY=VALUE")]
    NoValue { key: String },
    #[error("environment variable {variable}: its value is not UTF-8")]
    NotUnicode { variable: String },
}

/// The strongest assignment to each key.
type Assignments = BTreeMap<String, (String, Origin)>;

impl Sources {
    /// Reads and checks every source.
    pub fn load(&self) -> Result<Loaded, LoadError> {
        let mut assignments = Assignments::new();
        let worker = self.read_file(&mut assignments)?;
        self.read_environment(&mut assignments)?;
        self.read_command_line(&mut assignments)?;

        let mut values = ConfigMap::new();
        let (cluster_of_worker, without_effect) =
            worker.map(|it| (it.bootstrap_servers, it.without_effect)).unzip();
        let mut without_effect = without_effect.unwrap_or_default();
        let mut warnings = Vec::new();
        for (name, (value, origin)) in &assignments {
            let checked = declared_broker_key(name).and_then(|key| {
                values.insert(name.clone(), key.canonical(value, Case::Any)?);
                Ok(key.has_effect)
            });
            match checked {
                Ok(true) => {}
                Ok(false) | Err(ConfigError::KafkaOnly { .. }) => {
                    without_effect.push(excerpt(name))
                }
                Err(ConfigError::Security { key }) if kafka_only::asks_for_nothing(name, value) => {
                    without_effect.push(key);
                }
                Err(problem) if is_tolerated(&problem, origin) => {
                    warnings.push(format!("{origin}: ignoring {problem}"));
                }
                Err(problem) => return Err(LoadError::Setting { origin: origin.clone(), problem }),
            }
        }
        if !without_effect.is_empty() {
            let names = without_effect.join(", ");
            warnings.push(format!("these Kafka settings have no effect in Moldau: {names}"));
        }
        warnings.extend(overshadowed(&assignments));

        let settings =
            Settings::new(&values).map_err(|problem| match assignments.get(problem.key()) {
                Some((_, origin)) => LoadError::Setting { origin: origin.clone(), problem },
                None => LoadError::Conflict(problem),
            })?;
        Ok(Loaded { settings, warnings, cluster_of_worker })
    }

    fn read_file(&self, assignments: &mut Assignments) -> Result<Option<WorkerFile>, LoadError> {
        let Some(path) = &self.file else { return Ok(None) };
        let mut properties = properties::read(path)
            .map_err(|problem| LoadError::File { path: path.clone(), problem })?;
        let worker = connect::adopt(&mut properties);
        for properties::Property { key, value, line } in properties {
            assignments.insert(key, (value, Origin::File { path: path.clone(), line }));
        }
        Ok(worker)
    }

    fn read_environment(&self, assignments: &mut Assignments) -> Result<(), LoadError> {
        let mut settings: Vec<_> = self
            .environment
            .iter()
            // Compose files and charts leave a variable empty to mean that it is not set.
            .filter(|(_, value)| !value.is_empty())
            .filter_map(|(variable, value)| {
                let variable = variable.to_str()?;
                Some((environment::key_of(variable)?, variable, value))
            })
            .collect();
        settings.sort();
        for ((_, key), variable, value) in settings {
            let variable = excerpt(variable);
            let Some(value) = value.to_str() else {
                return Err(LoadError::NotUnicode { variable });
            };
            assignments.insert(key, (value.trim().to_owned(), Origin::Variable(variable)));
        }
        Ok(())
    }

    fn read_command_line(&self, assignments: &mut Assignments) -> Result<(), LoadError> {
        for argument in &self.set {
            let Some((key, value)) = argument.split_once('=') else {
                // What follows a mistaken separator may be a secret.
                let key = argument.split([':', ' ']).next().unwrap_or_default();
                return Err(LoadError::NoValue { key: excerpt(key) });
            };
            assignments
                .insert(key.trim().to_owned(), (value.trim().to_owned(), Origin::CommandLine));
        }
        Ok(())
    }
}

/// Files and environments that were written for Kafka hold the keys of its plug-ins, so an unknown
/// key there is only worth a warning, unless it looks like a misspelt security key.
fn is_tolerated(problem: &ConfigError, origin: &Origin) -> bool {
    let ConfigError::UnknownKey { nearest, .. } = problem else { return false };
    *origin != Origin::CommandLine && !nearest.is_some_and(kafka_only::is_security)
}

/// A warning for each key that is set along with a stronger spelling of itself.
fn overshadowed(assignments: &Assignments) -> Vec<String> {
    let mut warnings = Vec::new();
    for key in BROKER_KEYS.values() {
        let spellings =
            [key.name].into_iter().chain(key.fallbacks.iter().map(|other| other.key.name));
        let mut set = spellings.filter_map(|name| assignments.get_key_value(name));
        let Some((strongest, _)) = set.next() else { continue };
        // These two must agree, so neither is set in vain.
        for (name, (_, origin)) in set.filter(|(name, _)| *name != "broker.id") {
            warnings.push(format!("{origin}: ignoring `{name}`, because `{strongest}` is set"));
        }
    }
    warnings
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { path, line } => write!(f, "{}, line {line}", path.display()),
            Self::Variable(name) => write!(f, "environment variable {name}"),
            Self::CommandLine => f.write_str("--set"),
        }
    }
}
