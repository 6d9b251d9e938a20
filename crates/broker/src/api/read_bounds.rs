//! ReadBounds: where logs start and end, for another broker's metrics.

use moldau_wire::messages::{ReadBoundsRequest, ReadBoundsResponse};

use super::{Context, Handler};
use crate::metrics::read_bounds;

impl Handler for ReadBoundsRequest {
    async fn handle(self, cx: &mut Context) -> ReadBoundsResponse {
        ReadBoundsResponse { partitions: read_bounds(&cx.node.view.load(), &self.partitions) }
    }
}
