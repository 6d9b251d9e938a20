//! Fetches Java libraries from Maven Central into the cache.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::command::Run;
use crate::paths;

const COPY_DEPENDENCIES: &str =
    "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies";
const FETCH_LIMIT: Duration = Duration::from_secs(600);

/// A directory with the jars of `artifacts`, each `group:artifact:version`, and all they need.
pub(crate) fn jars(artifacts: &[&str]) -> Result<PathBuf> {
    let pom = pom(artifacts)?;
    let mut hasher = DefaultHasher::new();
    pom.hash(&mut hasher);
    let cache = paths::cache()?;
    let jars = cache.join(format!("jars-{:016x}", hasher.finish()));
    if jars.is_dir() {
        return Ok(jars);
    }

    // The directory appears whole or not at all, so an interrupted fetch is simply repeated.
    let staging = tempfile::tempdir_in(&cache)?;
    fs::write(staging.path().join("pom.xml"), pom)?;
    Command::new("mvn")
        .args(["--quiet", "--batch-mode", "-DoutputDirectory=jars", COPY_DEPENDENCIES])
        .current_dir(&staging)
        .run(FETCH_LIMIT)
        .with_context(|| format!("cannot fetch {}", artifacts.join(", ")))?;
    match fs::rename(staging.path().join("jars"), &jars) {
        Ok(()) => Ok(jars),
        Err(_) if jars.is_dir() => Ok(jars), // Another run was first.
        Err(error) => Err(error).with_context(|| format!("cannot create {}", jars.display())),
    }
}

/// The [`jars`] of `artifacts`, as a value for `java -cp`.
pub(crate) fn classpath(artifacts: &[&str]) -> Result<String> {
    Ok(format!("{}/*", jars(artifacts)?.display()))
}

fn pom(artifacts: &[&str]) -> Result<String> {
    let mut dependencies = String::new();
    for coordinates in artifacts {
        let [group, artifact, version] = coordinates.split(':').collect::<Vec<_>>()[..] else {
            bail!("`{coordinates}` is not of the form group:artifact:version");
        };
        dependencies += &format!(
            "<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>\
             <version>{version}</version></dependency>\n"
        );
    }
    Ok(format!(
        "<project><modelVersion>4.0.0</modelVersion>\n\
         <groupId>moldau</groupId><artifactId>xtask</artifactId><version>0</version>\n\
         <dependencies>\n{dependencies}</dependencies></project>\n"
    ))
}
