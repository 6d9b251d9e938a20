//! ksqlDB's own cases. `docs/sql.md` says why some fail.

use std::fs;
use std::path::Path;

use anyhow::{Context, Error, Result, ensure};
use moldau_client::Client;
use moldau_sql::cases::{self, Case, Live};

use crate::http::block_on;
use crate::server::Program;

fn all_in(directory: &Path) -> Result<Vec<(String, Case)>> {
    let (mut files, mut all) =
        (directory.read_dir()?.map(|it| Ok(it?.path())).collect::<Result<Vec<_>>>()?, Vec::new());
    files.sort();
    for file in files {
        let name = file.file_stem().unwrap_or_default().display().to_string();
        all.extend(
            cases::read(&fs::read(&file)?)
                .map_err(Error::msg)
                .context(name.clone())?
                .into_iter()
                .map(|it| (name.clone(), it)),
        );
    }
    Ok(all)
}

/// Those that fail are shown if too many do, or if `SHOW_FAILURES` is set.
fn demand(
    percent: usize,
    what: &str,
    all: &[&(String, Case)],
    run: impl Fn(&Case) -> Result<cases::Verdict> + Sync,
) -> Result<()> {
    let failure = |(file, case): &&(String, Case)| {
        Ok(run(case)?.err().map(|why| {
            format!(
                "
{file} {}: {why:.1500}",
                case.name()
            )
        }))
    };
    // Most of a case's time is spent waiting.
    let verdicts = std::thread::scope(|scope| {
        let shares = all
            .chunks(all.len() / 4 + 1)
            .map(|share| scope.spawn(|| Vec::from_iter(share.iter().map(failure))));
        Vec::from_iter(shares)
            .into_iter()
            .flat_map(|it| it.join().expect("a case does not panic"))
            .collect::<Result<Vec<_>>>()
    })?;
    let failures = Vec::from_iter(verdicts.into_iter().flatten());
    let (passed, failures) = (all.len() - failures.len(), failures.concat());
    print!(
        "{passed} of {} {what}; {}",
        all.len(),
        std::env::var_os("SHOW_FAILURES").map_or("", |_| &failures)
    );
    ensure!(
        !all.is_empty() && 100 * passed >= percent * all.len(),
        "fewer than {percent}% pass:{failures}"
    );
    Ok(())
}

pub(super) fn queries(_: &Program, corpus: &Path) -> Result<()> {
    let (all, functions) = (all_in(&corpus.join("queries"))?, moldau_sql::Functions::built_in());
    let (errors, outputs): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.1.expects_error());
    demand(95, "outputs", &outputs, |it| Ok(it.run(&functions)))?;
    demand(95, "errors", &errors, |it| Ok(it.run(&functions)))
}

/// Each has a new node.
pub(super) fn over_http(moldau: &Program, corpus: &Path) -> Result<()> {
    demand(90, "cases", &Vec::from_iter(&all_in(&corpus.join("rest"))?), |case| {
        let (node, sql, registry) = super::start(moldau)?;
        let (client, runtime) = block_on(async {
            (Client::connect(&node.address().to_string()).await, tokio::runtime::Handle::current())
        });
        Ok(Live::new(&sql.url, &client?, &registry.url, &runtime).map_err(Error::msg)?.run(case))
    })
}
