//! DescribeTraffic: this broker's busiest clients and topics.

use std::sync::Arc;

use moldau_auth::acl::Operation;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{DescribeTrafficRequest, DescribeTrafficResponse};

use super::{Context, Handler};
use crate::clock::now_ms;

impl Handler for DescribeTrafficRequest {
    async fn handle(self, cx: &mut Context) -> DescribeTrafficResponse {
        let Self { span_ms, step_ms } = self;
        if let Err(error_code) = cx.require_on_cluster(Operation::Describe) {
            return DescribeTrafficResponse { error_code, ..Default::default() };
        }
        if span_ms <= 0 || step_ms < 0 {
            return DescribeTrafficResponse {
                error_code: ErrorCode::INVALID_REQUEST,
                error_message: Some(format!(
                    "the span is {span_ms} ms and the step {step_ms} ms; ask for a span of at \
                     least 1 ms and a step of at least 0"
                )),
                ..Default::default()
            };
        }
        // Adding up hours of a busy broker would stall a network thread.
        let node = Arc::clone(&cx.node);
        cx.node.pools.codecs.run(move || node.metrics.traffic(span_ms, step_ms, now_ms())).await
    }
}
