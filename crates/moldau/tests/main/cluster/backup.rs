//! A copy of a stopped cluster's directories is a backup.

use moldau_testkit::TestCluster;

use super::load::Load;
use super::probe::*;

#[test]
fn a_stopped_cluster_is_restored_at_other_addresses() {
    let mut original = TestCluster::start_with(3, &[FEW_OFFSET_PARTITIONS]);
    let acknowledged = Load::start(&original).finish();
    let cluster_id = broker(&original, 1).health().cluster_id;
    let (mut restored, ids) = (TestCluster::stopped(3, &[]), original.ids());
    ids.iter().for_each(|&id| original.stop(id));
    ids.iter().for_each(|&id| copy_directory(original.data_dir(id), restored.data_dir(id)));

    restored.restart_all(&ids);
    acknowledged.assert_kept_by(&restored);
    let mut client = broker(&restored, 2);
    assert_eq!(client.health().cluster_id, cluster_id);
    client.until_replicated(&ids, 3);

    restored.kill(1);
    acknowledged.assert_kept_by(&restored);
}
