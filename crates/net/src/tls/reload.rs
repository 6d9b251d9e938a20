//! Following files of keys and certificates as they are replaced.

use std::sync::Arc;
use std::time::{Duration, Instant};

use moldau_config::SecurityConfig;
use parking_lot::Mutex;

use super::TlsError;
use super::certificate::{Certificate, describe_all};
use super::material::Material;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);

type Build<T> = fn(&SecurityConfig, &Material) -> Result<T, TlsError>;

/// The files are looked at when they are needed, so an idle node does nothing for them.
pub(super) struct Reloading<T> {
    config: SecurityConfig,
    build: Build<T>,
    state: Mutex<State<T>>,
}

struct State<T> {
    built: Arc<T>,
    certificates: Vec<Certificate>,
    /// Remembered even if it is of no use, so that one mistake is reported once.
    last_seen: Result<Material, TlsError>,
    checked_at: Instant,
}

impl<T> Reloading<T> {
    pub(super) fn new(config: &SecurityConfig, build: Build<T>) -> Result<Self, TlsError> {
        let material = Material::read(config)?;
        let state = State {
            built: Arc::new(build(config, &material)?),
            certificates: describe_all(config, &material)?,
            last_seen: Ok(material),
            checked_at: Instant::now(),
        };
        Ok(Self { config: config.clone(), build, state: Mutex::new(state) })
    }

    pub(super) fn current(&self) -> Arc<T> {
        self.refresh();
        Arc::clone(&self.state.lock().built)
    }

    /// Those that are in use.
    pub(super) fn certificates(&self) -> Vec<Certificate> {
        self.refresh();
        self.state.lock().certificates.clone()
    }

    fn refresh(&self) {
        {
            let mut state = self.state.lock();
            if state.checked_at.elapsed() < CHECK_INTERVAL {
                return;
            }
            state.checked_at = Instant::now();
        }
        let seen = Material::read(&self.config);
        if self.state.lock().last_seen == seen {
            return;
        }
        let rebuilt = seen.as_ref().map_err(TlsError::clone).and_then(|material| {
            Ok(((self.build)(&self.config, material)?, describe_all(&self.config, material)?))
        });
        let mut state = self.state.lock();
        state.last_seen = seen;
        match rebuilt {
            Ok((built, certificates)) => {
                (state.built, state.certificates) = (Arc::new(built), certificates);
                tracing::info!("the TLS files have changed, and new connections use them");
            }
            Err(error) => tracing::warn!("keeping the old TLS keys and certificates: {error}"),
        }
    }
}
