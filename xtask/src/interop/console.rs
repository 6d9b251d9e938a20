//! The console in Chromium. The scenarios are in `interop/node/console.js`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::check::{PATIENCE, eventually};
use super::cluster::NEARLY_DEFAULT;
use super::{Suite, setup};
use crate::command::{Process, Run};
use crate::dist::Demo;
use crate::http::Api;
use crate::paths;
use crate::server::{Program, Server, free_address};

const SERVICES: [&str; 4] =
    ["console.listeners", "registry.listeners", "connect.listeners", "sql.listeners"];

pub(super) fn add(suite: &mut Suite, moldau: &Program, is_quick: bool) {
    let mut add = |name: &str, test: fn(&Program) -> Result<()>| {
        let moldau = moldau.clone();
        suite.add_standalone(&format!("console::{name}"), move || test(&moldau));
    };
    add("pipeline", |moldau| beside(moldau, moldau, "pipeline"));
    add("markup", |moldau| beside(moldau, moldau, "markup"));
    add("login", log_in);
    add("demo", photograph_the_demo);
    if !is_quick {
        add("pipeline_on_kafka", |moldau| beside(moldau, &Program::Kafka, "pipeline"));
    }
}

fn browse(scenario: &str, console: &Api, directory: &Path) -> Result<()> {
    let browser = setup::locate(
        "chromium",
        &[PathBuf::from("/usr/lib/chromium")],
        "Chromium (Debian's chromium)",
    )?;
    eventually(|| console.get("/openapi.json"))?;
    setup::node_program("console.js")?
        .arg(scenario)
        .arg(browser)
        .arg(&console.url)
        .arg(directory)
        .run(PATIENCE)
        .map(drop)
}

/// With the services in a process of their own.
fn beside(moldau: &Program, broker: &Program, scenario: &str) -> Result<()> {
    let (broker, directory) = (Server::start(broker, NEARLY_DEFAULT)?, tempfile::tempdir()?);
    let apis = SERVICES.iter().map(|_| Api::at(free_address()?)).collect::<Result<Vec<_>>>()?;
    let root = directory.path().to_string_lossy();
    let settings = Vec::from_iter(
        SERVICES
            .into_iter()
            .zip(apis.iter().map(|it| &*it.url))
            .chain([("connect.file.roots", &*root)]),
    );
    let services =
        Process::spawn(moldau.services_for(broker.address(), &settings)?.current_dir(&directory))?;
    browse(scenario, &apis[0], directory.path())
        .map_err(|it| services.failure(&format!("serves the console: {it:#}")))
}

fn log_in(moldau: &Program) -> Result<()> {
    let (console, directory) = (Api::at(free_address()?)?, tempfile::tempdir()?);
    let users = r#"org.apache.kafka.common.security.plain.PlainLoginModule required username="root" password="r" user_root="r" user_ann="a";"#;
    let settings = [
        ("listeners", &*format!(",SASL_PLAINTEXT://{}", free_address()?)),
        ("inter.broker.listener.name", "SASL_PLAINTEXT"),
        ("sasl.enabled.mechanisms", "PLAIN"),
        ("listener.name.sasl_plaintext.plain.sasl.jaas.config", users),
        ("authorizer.class.name", "standard"),
        ("super.users", "User:root;User:ANONYMOUS"),
        ("console.listeners", &console.url),
    ];
    let node = Server::start(moldau, &settings)?;
    browse("login", &console, directory.path()).map_err(|it| node.add_log_to(it))
}

/// Every page has to load and to fit a narrow screen. The pictures stay in `target/screenshots`.
fn photograph_the_demo(moldau: &Program) -> Result<()> {
    let (demo, directory) =
        (Demo::start(moldau, paths::root())?, paths::root().join("target/screenshots"));
    browse("screenshots", &demo.console, &directory)
        .map_err(|it| demo.process.failure(&format!("is the demo: {it:#}")))
}
