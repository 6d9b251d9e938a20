//! Fetches and builds the drivers in the cache directory, so that the source tree stays clean.

use std::env;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::command::Run;
use crate::{kafka, maven, paths};

const BUILD_LIMIT: Duration = Duration::from_secs(600);
const GO: &str = "the Go release that interop/go/go.mod names (https://go.dev/dl)";
const PYTHON: &str = "Python 3.11 or newer with venv (Debian: apt-get install python3-venv)";

/// A path under `interop/`.
pub(super) fn source(path: &str) -> PathBuf {
    paths::root().join("interop").join(path)
}

/// Halves the time of a short-lived JVM, by sparing it the optimising compiler.
pub(super) fn start_jvm_quickly(java: &mut Command) {
    java.env("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
}

pub(super) fn java_driver(version: &str) -> Result<Command> {
    java_program("java", "Driver", version)
}

/// Java running `interop/DIR/CLASS.java` with this release of the client.
pub(crate) fn java_program(dir: &str, class: &str, version: &str) -> Result<Command> {
    java_program_on(&kafka::client_classpath(version)?, dir, class, version)
}

pub(crate) fn streams_program(class: &str) -> Result<Command> {
    java_program_on(&kafka::streams_classpath()?, "streams", class, kafka::VERSION)
}

pub(super) fn avro_judge() -> Result<Command> {
    const VERSION: &str = "1.12.1";
    let jars = maven::classpath(&[&format!("org.apache.avro:avro:{VERSION}")])?;
    java_program_on(&jars, "avro", "Verdicts", VERSION)
}

pub(super) fn opensearch() -> Result<Command> {
    const VERSION: &str = "2.19.6";
    let jars = maven::classpath(&[
        &format!("org.opensearch:opensearch:{VERSION}"),
        &format!("org.opensearch.plugin:transport-netty4-client:{VERSION}"),
        "org.apache.logging.log4j:log4j-api:2.25.3",
        "org.apache.logging.log4j:log4j-core:2.25.3",
    ])?;
    java_program_on(&jars, "servers", "SearchNode", VERSION)
}

pub(super) fn hdfs() -> Result<Command> {
    const VERSION: &str = "3.5.0";
    let [api, cluster, runtime] = ["api", "minicluster", "runtime"]
        .map(|it| format!("org.apache.hadoop:hadoop-client-{it}:{VERSION}"));
    let jars = maven::classpath(&[
        &api,
        &cluster,
        &runtime,
        "junit:junit:4.13.2",
        kafka::SLF4J_API,
        kafka::SLF4J_SIMPLE,
    ])?;
    java_program_on(&jars, "servers", "HadoopNodes", VERSION)
}

pub(super) fn seaweedfs() -> Result<Command> {
    let Err(_) = require("weed", "") else { return Ok(Command::new("weed")) };
    require("micromamba", "SeaweedFS, or micromamba, with which it is fetched from conda-forge")?;
    let dir = cached("seaweedfs", &[], |dir| {
        let mut mamba = Command::new("micromamba");
        mamba.args(["create", "--yes", "--channel", "conda-forge", "seaweedfs", "--prefix"]);
        mamba.arg(dir.join("env")).run(BUILD_LIMIT).map(drop)
    })?;
    Ok(Command::new(dir.join("env/bin/weed")))
}

fn java_program_on(jars: &str, dir: &str, class: &str, version: &str) -> Result<Command> {
    let file = format!("{dir}/{class}.java");
    let classes = cached(&format!("{dir}-{version}"), &[&file], |classes| {
        let mut javac = Command::new("javac");
        javac.args(["-Xlint:all,-path,-classfile", "-Werror", "-cp", jars, "-d"]).arg(classes);
        javac.arg(source(&file)).run(BUILD_LIMIT).map(drop)
    })?;
    let mut java = kafka::java(&format!("{}:{jars}", classes.display()));
    start_jvm_quickly(&mut java);
    java.arg(class);
    Ok(java)
}

/// Compiles the programs that no quick interop test runs, so that they too are held to `-Xlint`.
pub(super) fn lint_other_java_programs() -> Result<()> {
    java_program("chaos", "Workload", kafka::VERSION)?;
    java_program("chaos", "Transactions", kafka::VERSION)?;
    streams_program("Sales")?;
    streams_program("Jobs")?;
    streams_program("SqlJobs")?;
    java_program("cost", "CostDriver", kafka::VERSION).map(drop)
}

/// The newest Java client's own jar, which holds the layouts of Kafka's messages.
pub(super) fn clients_jar() -> Result<PathBuf> {
    let classpath = kafka::client_classpath(kafka::VERSION)?;
    Ok(Path::new(&classpath).with_file_name(format!("kafka-clients-{}.jar", kafka::VERSION)))
}

/// Python running `script`, in a virtual environment with the Python clients.
pub(super) fn python_driver(script: &str) -> Result<Command> {
    const REQUIREMENTS: &str = "python/requirements.txt";
    require("python3", PYTHON)?;
    let venv = cached("python", &[REQUIREMENTS], |dir| {
        let made = Command::new("python3").args(["-m", "venv"]).arg(dir).run(BUILD_LIMIT);
        made.with_context(|| format!("install {PYTHON}"))?;
        let mut pip = Command::new(dir.join("bin/pip"));
        pip.args(["install", "--quiet", "--requirement"]).arg(source(REQUIREMENTS));
        pip.run(BUILD_LIMIT).map(drop)
    })?;
    let mut python = Command::new(venv.join("bin/python"));
    python.arg("-B").arg(source(script));
    Ok(python)
}

/// Python running a `script` that needs no packages.
pub(super) fn bare_python(script: &str) -> Result<Command> {
    require("python3", PYTHON)?;
    let mut python = Command::new("python3");
    python.arg("-B").arg(source(script));
    Ok(python)
}

pub(super) fn go_driver(client: &str) -> Result<Command> {
    let mut driver = go_program("go", &["main", "franz", "login", "sarama"])?;
    driver.arg(client);
    Ok(driver)
}

pub(super) fn go_schemas() -> Result<Command> {
    go_program("go/schemas", &["main", "codecs"])
}

fn go_program(package: &str, files: &[&str]) -> Result<Command> {
    require("go", GO)?;
    let files = Vec::from_iter(files.iter().map(|it| format!("{package}/{it}.go")));
    let inputs = Vec::from_iter(files.iter().map(String::as_str).chain(["go/go.mod", "go/go.sum"]));
    let dir = cached("go", &inputs, |dir| {
        let mut go = Command::new("go");
        go.args(["build", "-buildvcs=false", "-o"]).arg(dir.join("driver"));
        go.current_dir(source(package)).run(BUILD_LIMIT).map(drop)
    })?;
    Ok(Command::new(dir.join("driver")))
}

/// The tests of franz-go's client package, at the release that the driver uses.
pub(super) fn franz_go_suite() -> Result<Command> {
    const PACKAGE: &str = "github.com/twmb/franz-go/pkg/kgo";
    require("go", GO)?;
    let dir = cached("franz-go-suite", &["go/go.mod", "go/go.sum"], |dir| {
        let mut go = Command::new("go");
        go.args(["test", "-c", "-vet=off", "-o"]).arg(dir.join("suite"));
        go.arg(PACKAGE).current_dir(source("go")).run(BUILD_LIMIT).map(drop)
    })?;
    // One of the tests reads the package's source.
    let mut list = Command::new("go");
    list.args(["list", "-f", "{{.Dir}}", PACKAGE]).current_dir(source("go"));
    let mut suite = Command::new(dir.join("suite"));
    suite.current_dir(list.run(BUILD_LIMIT)?.trim_end());
    Ok(suite)
}

pub(super) fn node_program(script: &str) -> Result<Command> {
    require("npm", "Node.js 20 or newer with npm (https://nodejs.org)")?;
    let inputs =
        ["package.json", "package-lock.json", "driver.js", "schemas.js", "sql.js", "console.js"];
    let sources = inputs.map(|file| format!("node/{file}"));
    let dir = cached("node", &sources.each_ref().map(String::as_str), |dir| {
        for (file, from) in inputs.iter().zip(&sources) {
            fs::copy(source(from), dir.join(file))?;
        }
        let mut npm = Command::new("npm");
        npm.args(["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"]);
        npm.current_dir(dir).run(BUILD_LIMIT).map(drop)
    })?;
    let mut node = Command::new("node");
    node.arg(dir.join(script));
    Ok(node)
}

pub(super) fn kcat() -> Result<Command> {
    require("kcat", "kcat (Debian: apt-get install kcat; macOS: brew install kcat)")?;
    Ok(Command::new("kcat"))
}

pub(super) fn kcat_driver() -> Result<Command> {
    kcat()?;
    Ok(Command::new(source("kcat/driver.sh")))
}

/// What fetching and running Kafka's jars takes.
pub(crate) fn require_java_and_maven() -> Result<()> {
    require("javac", "a JDK, 17 or newer (Debian: apt-get install default-jdk)")?;
    require("mvn", "Maven (Debian: apt-get install maven)")
}

fn require(program: &str, what: &str) -> Result<()> {
    locate(program, &[], what).map(drop)
}

/// Looks on the `PATH`, and then in `elsewhere`.
pub(super) fn locate(program: &str, elsewhere: &[PathBuf], what: &str) -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut files =
        env::split_paths(&path).chain(elsewhere.iter().cloned()).map(|dir| dir.join(program));
    files
        .find(|it| it.is_file())
        .with_context(|| format!("`{program}` is not on the PATH: install {what}"))
}

/// A directory that `build` has filled, once for each state of the `inputs` under `interop/`.
fn cached(name: &str, inputs: &[&str], build: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    for input in inputs {
        let content = fs::read(source(input));
        content.with_context(|| format!("cannot read interop/{input}"))?.hash(&mut hasher);
    }
    let dir = paths::cache()?.join(format!("{name}-{:016x}", hasher.finish()));
    fs::create_dir_all(&dir)?;

    // A virtual environment cannot be moved, so it is built in place: under a lock, marked when whole.
    let lock = File::create(dir.join("lock"))?;
    lock.lock()?;
    let marker = dir.join("complete");
    if !marker.exists() {
        build(&dir).with_context(|| format!("cannot prepare {}", dir.display()))?;
        File::create(marker)?;
    }
    Ok(dir)
}
