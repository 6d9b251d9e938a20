//! Rebuilding a lost quorum from one survivor.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use moldau_quorum::{StateMachine, inspect, refound};

use crate::harness::{Cluster, Text};

fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// Stops all three. The first holds a snapshot, later entries, and one that was never committed.
async fn lost_quorum() -> (Cluster, String) {
    let mut cluster = Cluster::found(3).await;
    for _ in 0..60 {
        cluster.write("a").await;
    }
    cluster.stop(2).await;
    cluster.stop(3).await;
    assert!(cluster[1].write("b").await.is_err());
    cluster.stop(1).await;
    (cluster, "a".repeat(60) + "b")
}

#[tokio::test(start_paused = true)]
async fn a_survivor_is_inspected_and_then_founds_a_quorum_that_grows_again() {
    let (mut cluster, text) = lost_quorum().await;
    let (dir, mut state) = (cluster.dir(1), Text::default());
    let before = files(&dir);
    let survivor = inspect(&dir, 1, &mut state).unwrap();
    assert_eq!(state.snapshot(), text);
    assert_eq!((survivor.last_index, survivor.members.len()), (62, 3));
    assert!(inspect(&dir, 2, &mut Text::default()).is_err());
    assert!(inspect(&cluster.dir(9), 9, &mut Text::default()).is_err());
    assert_eq!(files(&dir), before);

    let id = refound(&dir, 1, "node1:9093".to_owned(), state.snapshot()).unwrap();
    assert_ne!(id, survivor.id);
    let after = files(&dir);
    assert!(before.values().all(|old| after.values().any(|kept| kept == old)));

    cluster.start(1).await;
    assert_eq!((cluster.leader().await, cluster[1].quorum.id()), (1, id));
    assert!(cluster[1].write("c").await.unwrap() > survivor.last_index);
    // One comes back with the lost quorum's log, and one without.
    cluster.start(2).await;
    cluster.start(3).await;
    cluster.wipe(3).await;
    assert!(cluster.steer(&cluster.wish(&[1, 2, 3], &[])).await);
    cluster.all_hold(&(text + "c")).await;
}

#[tokio::test(start_paused = true)]
async fn a_crash_while_refounding_leaves_the_old_quorum_or_the_new() {
    let (mut cluster, old_text) = lost_quorum().await;
    let dir = cluster.dir(1);
    let (log, snapshot, old) = (dir.join("log"), dir.join("snapshot"), files(&dir));
    let id = refound(&dir, 1, "node1:9093".to_owned(), "new".into()).unwrap();
    let new_log = fs::read(&log).unwrap();
    fs::rename(&snapshot, dir.join(format!("snapshot.for-{}", id.directory_id))).unwrap();
    fs::write(&snapshot, &old[&snapshot]).unwrap();

    for (contents, text) in [(&old[&log], old_text.as_str()), (&new_log, "new")] {
        fs::write(&log, contents).unwrap();
        let mut state = Text::default();
        inspect(&dir, 1, &mut state).unwrap();
        assert_eq!(state.snapshot(), text);
    }
    cluster.start(1).await;
    cluster.write("er").await;
    cluster.all_hold("newer").await;
}
