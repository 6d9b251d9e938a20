//! `moldau sql test`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use moldau_sql::{Functions, cases};

use crate::output::printable;

/// Past it, a directory is probably a link to itself.
const MAX_DEPTH: usize = 16;

pub(super) fn run(paths: &[PathBuf]) -> anyhow::Result<()> {
    let (mut files, mut out, functions) = (Vec::new(), io::stdout(), Functions::built_in());
    paths.iter().try_for_each(|it| collect(it, 0, &mut files))?;
    // Passed and failed, of the cases that expect output and of those that expect an error.
    let mut counts = [[0; 2]; 2];
    for file in files {
        let cases =
            std::fs::read(&file).map_err(|it| it.to_string()).and_then(|it| cases::read(&it));
        let verdicts: Vec<_> = match &cases {
            Ok(all) => {
                all.iter().map(|it| (it.name(), it.expects_error(), it.run(&functions))).collect()
            }
            Err(error) => vec![("cannot be read", false, Err(error.clone()))],
        };
        for (name, expects_error, verdict) in verdicts {
            counts[usize::from(expects_error)][usize::from(verdict.is_err())] += 1;
            if let Err(why) = verdict {
                writeln!(
                    out,
                    "FAILED {} {}\n  {}",
                    file.display(),
                    printable(name),
                    printable(&why)
                )?;
            }
        }
    }
    let [[right, wrong], [refused, accepted]] = counts;
    writeln!(
        out,
        "Expecting output: {right} of {}. Expecting an error: {refused} of {}.",
        right + wrong,
        refused + accepted
    )?;
    writeln!(out, "{} passed, {} failed", right + refused, wrong + accepted)?;
    ensure!(
        right + refused + wrong + accepted > 0,
        "there are no cases; name files that end in .json, or directories with such files"
    );
    if wrong + accepted > 0 {
        // Without a word more, so that the count is the last line.
        std::process::exit(1);
    }
    Ok(())
}

fn collect(path: &Path, depth: usize, files: &mut Vec<PathBuf>) -> anyhow::Result<()> {
    if !path.is_dir() {
        files.extend(
            (depth == 0 || path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")))
                .then(|| path.into()),
        );
        return Ok(());
    }
    ensure!(depth < MAX_DEPTH, "{} is more than {MAX_DEPTH} directories deep", path.display());
    let entries = path
        .read_dir()
        .and_then(|all| all.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>());
    let mut entries = entries.with_context(|| format!("cannot read {}", path.display()))?;
    entries.sort();
    entries.iter().try_for_each(|it| collect(it, depth + 1, files))
}
