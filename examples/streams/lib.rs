//! What the examples share: their flags, and a log on standard error.
//!
//! ```text
//! cargo run --release --example shout -- [-b HOSTS]
//! ```

use clap::Parser;
use moldau_streams::Config;

/// An example of Moldau's streams library. Ctrl-C stops it
#[derive(Parser)]
pub struct Flags {
    /// Brokers to ask first, separated by commas
    #[arg(short, long, value_name = "HOSTS", default_value = "127.0.0.1:9092")]
    bootstrap_server: String,
}

impl Flags {
    pub fn config(&self, application_id: &str) -> Config {
        let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false);
        log.with_max_level(tracing_subscriber::filter::LevelFilter::WARN).init();
        Config::new(application_id, &self.bootstrap_server)
    }
}

/// For an example without flags of its own.
pub fn config(application_id: &str) -> Config {
    Flags::parse().config(application_id)
}
