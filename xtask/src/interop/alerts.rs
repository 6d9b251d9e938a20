//! alerts

use super::Suite;
use crate::server::Program;

pub(super) fn add(_: &mut Suite, _: &Program) {}
