//! How many members to train at once on one device. Only measuring can tell, so it is tried.

/// Another lane must add this much to be worth its memory.
const WORTHWHILE: f64 = 1.1;

/// Adds lanes one at a time while each makes the device faster, and takes back the first that does not.
#[derive(Debug, Default)]
pub(crate) struct Crowding {
    /// The device's rate without the lane on trial.
    before: Option<f64>,
    settled: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Change {
    AddLane,
    RemoveLane,
    Stay,
}

impl Crowding {
    /// Every lane has been training long enough to be timed, and together they reach `rate`.
    pub fn on_measured(&mut self, rate: f64, has_room: bool) -> Change {
        match self.before.take() {
            _ if self.settled => Change::Stay,
            Some(before) if rate < before * WORTHWHILE => self.on_failure(),
            _ if has_room => {
                self.before = Some(rate);
                Change::AddLane
            }
            _ => Change::Stay,
        }
    }

    /// An attempt failed on a device with several lanes, perhaps for want of memory.
    pub fn on_failure(&mut self) -> Change {
        self.settled = true;
        Change::RemoveLane
    }
}

#[cfg(test)]
mod tests {
    use super::Change::*;
    use super::*;

    #[test]
    fn lanes_are_added_until_one_does_not_help() {
        let mut crowding = Crowding::default();
        let changes = [100.0, 180.0, 230.0, 240.0, 230.0].map(|rate| crowding.on_measured(rate, true));
        assert_eq!(changes, [AddLane, AddLane, AddLane, RemoveLane, Stay]);
    }

    #[test]
    fn no_lane_is_added_without_room_or_after_a_failure() {
        let mut crowding = Crowding::default();
        assert_eq!([false, true].map(|room| crowding.on_measured(100.0, room)), [Stay, AddLane]);
        assert_eq!(crowding.on_failure(), RemoveLane);
        assert_eq!(crowding.on_measured(500.0, true), Stay);
    }
}
