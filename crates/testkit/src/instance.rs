//! One node's settings and directory, which outlast its runs.

use std::path::Path;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use moldau_config::{ConfigMap, Settings};
use moldau_server::{Event, Listening, Node, Options, Storage};
use tempfile::TempDir;

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Instance {
    /// The lock only makes the receiver `Sync`.
    run: Option<(Node, Mutex<Receiver<Event>>)>,
    settings: ConfigMap,
    directory: TempDir,
}

impl Instance {
    pub(crate) fn new() -> Self {
        let directory = TempDir::with_prefix("moldau-test-").expect("a temporary directory");
        let mut instance = Self { run: None, settings: ConfigMap::new(), directory };
        instance.configure(&[
            ("num.network.threads", "2"),
            ("log.flush.policy", "background"),
            ("group.initial.rebalance.delay.ms", "0"),
        ]);
        instance
    }

    pub(crate) fn configure(&mut self, settings: &[(&str, &str)]) {
        self.settings.extend(settings.iter().map(|&(key, value)| (key.into(), value.into())));
    }

    pub(crate) fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str)
    }

    pub(crate) fn data_dir(&self) -> &Path {
        self.directory.path()
    }

    pub(crate) fn service_url(&self, service: &str) -> &str {
        let key = format!("{service}.listeners");
        self.setting(&key).unwrap_or_else(|| panic!("start the node with {key}=http://127.0.0.1:0"))
    }

    pub(crate) fn listening(&self) -> &[Listening] {
        self.run.as_ref().map_or(&[], |(node, _)| node.listening())
    }

    /// Stops the node if it runs, and starts it without waiting for its cluster.
    pub(crate) fn launch(&mut self) -> Result<(), String> {
        self.stop();
        let mut options = Options::default();
        options.settings = Settings::new(&self.settings).map_err(|error| error.to_string())?;
        options.storage = Storage::Directory(self.data_dir().into());
        let (sender, events) = mpsc::channel();
        let node = outside_any_runtime(|| Node::launch(&options, sender));
        let node = node.map_err(|error| error.to_string())?;
        // A service keeps its port over a restart.
        for (kind, url) in node.service_urls() {
            let key = format!("{kind}.listeners");
            if self.setting(&key).is_some_and(|it| it.ends_with(":0") && !it.contains(',')) {
                self.settings.insert(key, url.clone());
            }
        }
        self.run = Some((node, Mutex::new(events)));
        Ok(())
    }

    /// Waits for the node's next word. One that has ended is stopped, as `moldau serve` would.
    pub(crate) fn until_ready(&mut self) -> Result<(), String> {
        let (_, events) = self.run.as_mut().expect("the node is not running");
        match events.get_mut().expect("never locked").recv_timeout(PATIENCE) {
            Ok(Event::Ready) => Ok(()),
            Ok(Event::Ended(reason)) => {
                self.stop();
                Err(reason.to_string())
            }
            Err(_) => panic!("gave up waiting for a node; is a majority of the voters running?"),
        }
    }

    pub(crate) fn stop(&mut self) {
        if let Some((node, _)) = self.run.take() {
            outside_any_runtime(|| node.stop())
                .unwrap_or_else(|error| panic!("the test node did not stop cleanly: {error}"));
        }
    }

    pub(crate) fn kill(&mut self) {
        let run = self.run.take();
        outside_any_runtime(|| drop(run));
    }
}

impl Drop for Instance {
    /// Syncs nothing, since the data goes anyway.
    fn drop(&mut self) {
        self.kill();
    }
}

/// A node starts and ends runtimes of its own, which tokio forbids on a thread that runs another.
fn outside_any_runtime<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let outcome = std::thread::scope(|scope| scope.spawn(work).join());
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
