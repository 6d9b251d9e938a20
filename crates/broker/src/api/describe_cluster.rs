//! DescribeCluster: the cluster's id and its brokers.

use moldau_metadata::Node;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{DescribeClusterRequest, DescribeClusterResponse, DescribedBroker};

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
        let image = &cx.node.view.load().image;
        let describe = |broker: &Node| {
            let endpoint = broker.endpoint(&cx.listener)?;
            Some(DescribedBroker {
                broker_id: broker.id,
                host: endpoint.host.clone(),
                port: endpoint.port.into(),
                rack: broker.rack.clone(),
                is_fenced: !broker.is_running(),
            })
        };
        DescribeClusterResponse {
            cluster_id: cx.cluster_id(),
            controller_id: super::metadata::stand_in_for_controller(image, cx.node.id),
            brokers: (image.brokers())
                .filter(|broker| broker.is_running() || self.include_fenced_brokers)
                .filter_map(describe)
                .collect(),
            cluster_authorized_operations: operations::on_cluster(
                cx,
                self.include_cluster_authorized_operations,
            ),
            ..Default::default()
        }
    }
}
