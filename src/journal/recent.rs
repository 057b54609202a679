//! The newest events, held in memory for readers that are caught up.

use std::{collections::VecDeque, sync::Arc};

use crate::event::{Event, Offset};

const MAX_WEIGHT: usize = 3 << 20;

#[derive(Default)]
pub struct Recent {
    events: VecDeque<Arc<Event>>,
    weight: usize,
}

impl Recent {
    pub fn extend(&mut self, events: Vec<Arc<Event>>) {
        self.weight += events.iter().map(|event| event.weight()).sum::<usize>();
        self.events.extend(events);
        while self.weight > MAX_WEIGHT {
            self.weight -= self.events.pop_front().expect("weight comes from events").weight();
        }
    }

    /// The events from `offset` on, if it is still here.
    pub fn from(&self, offset: Offset) -> Option<impl Iterator<Item = Arc<Event>>> {
        let skipped = offset.0.checked_sub(self.events.front()?.offset().0)? as usize;
        (skipped < self.events.len()).then(|| self.events.range(skipped..).cloned())
    }
}
