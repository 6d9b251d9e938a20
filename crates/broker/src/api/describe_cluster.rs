//! DescribeCluster: the cluster's id and its brokers.

use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    DescribeClusterRequest, DescribeClusterResponse, DescribedBroker, MetadataBroker,
};

use super::metadata::reachable_brokers;
use super::{Context, Handler, operations};

const BROKERS: i8 = 1;
const CONTROLLERS: i8 = 2;

impl Handler for DescribeClusterRequest {
    async fn handle(self, cx: &mut Context) -> DescribeClusterResponse {
        if self.endpoint_type != BROKERS {
            return DescribeClusterResponse {
                error_code: match self.endpoint_type {
                    CONTROLLERS => ErrorCode::MISMATCHED_ENDPOINT_TYPE,
                    _ => ErrorCode::UNSUPPORTED_ENDPOINT_TYPE,
                },
                error_message: Some("this is a broker's listener; use --bootstrap-server".into()),
                ..Default::default()
            };
        }
        let describe = |MetadataBroker { node_id, host, port, rack }| DescribedBroker {
            broker_id: node_id,
            host,
            port,
            rack,
            is_fenced: false,
        };
        DescribeClusterResponse {
            cluster_id: cx.node.cluster_id.clone(),
            controller_id: cx.node.id,
            brokers: reachable_brokers(&cx.node.view.load().image, &cx.listener)
                .map(describe)
                .collect(),
            cluster_authorized_operations: operations::if_asked(
                self.include_cluster_authorized_operations,
                operations::ON_CLUSTER,
            ),
            ..Default::default()
        }
    }
}
