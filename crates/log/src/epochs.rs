use moldau_wire::wire_structs;

wire_structs! {
    #[derive(Copy)]
    pub(crate) struct EpochStart {
        epoch: i32,
        offset: i64,
    }
}

/// Where each leader epoch began. Two logs agree up to the end of the last epoch that they share.
#[derive(Debug, Clone, Default)]
pub struct Epochs(pub(crate) Vec<EpochStart>);

impl Epochs {
    /// Notes that `epoch` holds from `offset` on, unless it is known already.
    pub(crate) fn begin(&mut self, epoch: i32, offset: i64) {
        if epoch > self.0.last().map_or(-1, |last| last.epoch) {
            // An epoch in which nothing was written leaves no trace.
            self.0.pop_if(|last| last.offset >= offset);
            self.0.push(EpochStart { epoch, offset });
        }
    }

    pub(crate) fn forget_before(&mut self, offset: i64) {
        if let Some(first_kept) = self.position_of(offset) {
            self.0.drain(..first_kept);
            self.0[0].offset = offset;
        }
    }

    /// Forgets the epochs that begin at `offset` or later.
    pub(crate) fn forget_from(&mut self, offset: i64) {
        self.0.truncate(self.0.partition_point(|start| start.offset < offset));
    }

    /// Where each epoch begins that can have had a predecessor.
    pub(crate) fn boundaries(&self) -> impl Iterator<Item = i64> {
        self.0.iter().filter(|start| start.epoch > 0).map(|start| start.offset)
    }

    /// The epoch that wrote, or will write, `offset`.
    pub fn at(&self, offset: i64) -> Option<i32> {
        self.position_of(offset).map(|position| self.0[position].epoch)
    }

    /// The largest known epoch not above `epoch`, and the offset at which it ended. `None` for an
    /// epoch from the future.
    pub fn end_of(&self, epoch: i32, log_end: i64) -> Option<(i32, i64)> {
        let later = self.0.partition_point(|start| start.epoch <= epoch);
        let known = later.checked_sub(1).map(|position| self.0[position].epoch);
        match self.0.get(later) {
            _ if epoch == -1 => None,
            Some(next) => Some((known.unwrap_or(epoch), next.offset)),
            None => (known == Some(epoch)).then_some((epoch, log_end)),
        }
    }

    fn position_of(&self, offset: i64) -> Option<usize> {
        self.0.partition_point(|start| start.offset <= offset).checked_sub(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn epochs(starts: &[(i32, i64)]) -> Epochs {
        let mut epochs = Epochs::default();
        starts.iter().for_each(|&(epoch, offset)| epochs.begin(epoch, offset));
        epochs
    }

    #[test]
    fn an_epoch_ends_where_the_next_known_one_begins() {
        let epochs = epochs(&[(1, 0), (2, 10), (4, 10), (6, 25)]);
        let ends: Vec<_> = (-1..=7).map(|epoch| epochs.end_of(epoch, 30)).collect();
        let (first, second) = (Some((1, 10)), Some((4, 25)));
        assert_eq!(
            ends,
            [None, Some((0, 0)), first, first, first, second, second, Some((6, 30)), None]
        );
    }

    #[test]
    fn trimming_keeps_the_epoch_of_the_new_start() {
        let mut epochs = epochs(&[(1, 0), (2, 10), (3, 20)]);
        epochs.forget_before(15);
        assert_eq!([14, 15, 20].map(|offset| epochs.at(offset)), [None, Some(2), Some(3)]);
    }
}
