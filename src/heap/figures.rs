//! Gathering what the policy goes by.

use super::load::LoadGauge;
use super::{Heap, State};
use crate::host::Stopped;
use crate::pacing::Figures;
use crate::space::{Account, Space};

pub(super) fn of_space(space: &Space, gauge: &LoadGauge) -> Figures {
    Figures {
        usage: space.ledger.usage(),
        headroom: space.headroom(),
        small_headroom: space.ledger.room_in(Account::Small),
        has_limit: space.ledger.limit().is_some(),
        is_loaded: gauge.read(space).is_high(),
        warm: space.warm_bytes(),
        ..Figures::default()
    }
}

impl Heap {
    /// Those that a plan is made from.
    pub(super) fn figures_in_pause(&self, state: &State, _: Stopped) -> Figures {
        let least = state.policy.most_remembered();
        let adoptees = state.areas.nursery.size_of_adoptees();
        let cards = adoptees
            + self.space.cards.size_if_at_least(least.saturating_sub(adoptees), self.space.frontier());
        let handles = self.handles.young_size_if_at_least(least / Figures::HANDLE_PASSES);
        Figures { remembered: cards + Figures::HANDLE_PASSES * handles, ..self.figures(state) }
    }

    pub(super) fn figures(&self, state: &State) -> Figures {
        Figures {
            now: self.statistics.age(),
            external: self.pressure.by_age(),
            handles: self.handles.size(),
            cycle: state.cycle.status(),
            recycled: state.areas.nursery.recycled,
            around_pins: state.areas.promotion.old_holes.around_pins(),
            ..of_space(&self.space, &state.gauge)
        }
    }
}
