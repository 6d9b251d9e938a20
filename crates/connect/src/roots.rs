//! The directories that connectors are confined to.

use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::{Error, Result};

/// Where connectors may read and write local files.
#[derive(Debug, Clone, Default)]
pub struct Roots(Arc<Bounds>);

#[derive(Debug, Default)]
struct Bounds {
    base: PathBuf,
    roots: Vec<PathBuf>,
    excluded: Vec<PathBuf>,
}

impl Roots {
    /// Relative paths start at `base`. Nothing at or under one of `excluded` is ever allowed.
    #[doc(hidden)]
    pub fn new(base: &Path, roots: &[PathBuf], excluded: &[PathBuf]) -> Self {
        let real = |paths: &[PathBuf]| {
            paths.iter().map(|it| base.join(it)).map(|it| real_path(&it).unwrap_or(it)).collect()
        };
        Self(Arc::new(Bounds { base: base.into(), roots: real(roots), excluded: real(excluded) }))
    }

    /// `path` with its symbolic links resolved, if that is allowed. It need not exist.
    pub fn resolve(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let (path, Bounds { base, roots, excluded }) = (path.as_ref(), &*self.0);
        let refusal = |why: &str| Error::new(format!("{} {why}", path.display()));
        let real = real_path(&base.join(path))
            .map_err(|it| refusal(&format!("cannot be resolved: {it}")))?;
        let is_hidden = |part: Component<'_>| part.as_os_str().as_encoded_bytes().starts_with(b".");
        let inside = Vec::from_iter(roots.iter().filter_map(|root| real.strip_prefix(root).ok()));
        if excluded.iter().any(|it| real.starts_with(it)) {
            Err(refusal(
                "belongs to the node's data, settings or keys, which no connector may touch",
            ))
        } else if inside.is_empty() {
            let directory = real.parent().filter(|_| !real.is_dir()).unwrap_or(&real);
            let all = roots.iter().map(|it| &**it).chain([directory]);
            let list = Vec::from_iter(all.map(|it| it.display().to_string())).join(",");
            Err(refusal(&format!(
                "is outside the directories that connectors may use; start the node with --set connect.file.roots={list}"
            )))
        } else if inside.iter().all(|rest| rest.components().any(is_hidden)) {
            Err(refusal(
                "is hidden: connectors use no file or directory whose name begins with a dot",
            ))
        } else {
            Ok(real)
        }
    }
}

/// Resolves as much of an absolute path as exists.
fn real_path(path: &Path) -> std::io::Result<PathBuf> {
    let (mut existing, mut missing) = (path, Vec::new());
    loop {
        match (existing.canonicalize(), existing.parent(), existing.file_name()) {
            (Ok(real), ..) => {
                return Ok(missing.iter().rev().fold(real, |path, name| path.join(name)));
            }
            // A link that leads nowhere would be followed as soon as its file is created.
            (Err(error), Some(parent), Some(name))
                if error.kind() == ErrorKind::NotFound && !existing.is_symlink() =>
            {
                missing.push(name);
                existing = parent;
            }
            (Err(error), ..) => return Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn only_what_really_lies_inside_is_allowed() {
        let top = tempfile::tempdir().unwrap();
        let (root, outside) = (top.path().join("root"), top.path().join("root-2"));
        [root.join("data"), outside.clone()].iter().for_each(|it| fs::create_dir_all(it).unwrap());
        fs::write(root.join(".env"), "").unwrap();
        symlink(&outside, root.join("out")).unwrap();
        symlink(outside.join("new"), root.join("dangling")).unwrap();
        symlink(root.join(".env"), root.join("plain")).unwrap();
        let roots = Roots::new(&root, &[".".into()], &["data".into()]);

        let real = root.canonicalize().unwrap();
        for path in [
            PathBuf::from("a/b.txt"),
            "./a/b.txt".into(),
            "out/../root/a/b.txt".into(),
            root.join("a/b.txt"),
        ] {
            assert_eq!(roots.resolve(path).unwrap(), real.join("a/b.txt"));
        }
        for (path, reason) in [
            ("../root-2/x", "--set connect.file.roots="),
            ("out/x", "is outside"),
            ("dangling", "cannot be resolved"),
            ("missing/../../root-2/x", "cannot be resolved"),
            (".env", "is hidden"),
            ("plain", "is hidden"),
            (".git/config", "is hidden"),
            ("data/x", "the node's data"),
            ("a\0b", "cannot be resolved"),
        ] {
            let error = roots.resolve(path).unwrap_err().to_string();
            assert!(error.contains(reason), "{path}: {error}");
        }
    }
}
