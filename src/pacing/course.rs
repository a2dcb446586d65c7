//! Which way the heap is on. It takes the cheapest, and *samples* now and then: it ages the survivors of two collections, to
//! notice a change of phase that the other ways hide.

use super::Way;
use super::market::{MIN_BUDGET, Market, Offer};

/// Another way must be cheaper by this share, so that noise does not change the course.
const MARGIN: f64 = 0.05;
/// The second collection shows what has lasted.
const SAMPLE_LENGTH: u8 = 2;
/// All that a program makes at first survives, which says nothing of the rest. These take it to 4 MiB.
const FIRST_SAMPLE_LENGTH: u8 = 4;
/// In young budgets. It doubles while samples change nothing, so a phase is noticed within about the length of the last.
const INTERVAL: (f64, f64) = (6.0, 48.0);
/// Once garbage has filled the last free regions, there are none to age in. So a limit has this many samples before it.
const SAMPLES_PER_HEADROOM: f64 = 2.0;
/// The forecast holds only near the budget that it was made with, so that changes by these factors at most. The pause goal
/// may cut it further. It falls slowly, since the costs that it has spared no longer show.
const STEP: (f64, f64) = (31.0 / 32.0, 2.0);

/// It starts again from this part when a phase has ended.
const DOUBT: f64 = 8.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Course {
    /// The cheapest, and what the next collection will do.
    pub chosen: Offer,
    pub next: Offer,
    /// The last budget that ended in a young collection.
    pub young_budget: f64,
    samples_left: u8,
    /// The young budgets since the last sample, and between two.
    unsampled: f64,
    interval: f64,
}

impl Course {
    pub fn new() -> Self {
        let first =
            Offer { way: Way::Age, budget: MIN_BUDGET, ceiling: MIN_BUDGET, promoted: 0.0, price: 0.0 };
        let (young_budget, samples_left) = (MIN_BUDGET, FIRST_SAMPLE_LENGTH);
        Self { chosen: first, next: first, young_budget, samples_left, unsampled: 0.0, interval: INTERVAL.0 }
    }

    /// Learns that a budget has been spent, and whether its collection told anything of young objects.
    pub fn advance(&mut self, allocated: usize, was_telling: bool) {
        if was_telling {
            self.young_budget = self.next.budget;
            self.samples_left = self.samples_left.saturating_sub(1);
        }
        self.unsampled += allocated as f64 / self.young_budget;
        if self.chosen.way == Way::Age {
            (self.unsampled, self.interval) = (0.0, INTERVAL.0);
        }
    }

    /// Has the next sample come at once, and with a budget that is safe should far more survive.
    pub fn doubt(&mut self) {
        self.young_budget = MIN_BUDGET.max(self.young_budget / DOUBT);
        (self.unsampled, self.interval) = (INTERVAL.0, INTERVAL.0);
    }

    /// `ways` is not empty. A sample would tell nothing while the new objects are adopted for a cycle.
    pub fn choose(&mut self, market: &Market, ways: impl Iterator<Item = Way> + Clone, is_marking: bool) {
        let may_age = ways.clone().any(|way| way == Way::Age);
        let near_limit = INTERVAL.0.max(market.headroom / SAMPLES_PER_HEADROOM / self.young_budget);
        if may_age && self.unsampled >= self.interval.min(near_limit) && !is_marking {
            (self.samples_left, self.unsampled) = (SAMPLE_LENGTH, 0.0);
            self.interval = INTERVAL.1.min(2.0 * self.interval);
        }
        let is_sampling = may_age && self.samples_left != 0;
        let present = self.chosen.way;
        let weight = |offer: &Offer| offer.price * if offer.way == present { 1.0 - MARGIN } else { 1.0 };
        let is_open = |&way: &Way| {
            !is_sampling || way == present || way == Way::Age && !ways.clone().any(|it| it == present)
        };
        let offers = ways.clone().filter(is_open).map(|way| market.offer(way));
        self.chosen =
            offers.min_by(|one, other| weight(one).total_cmp(&weight(other))).expect("there is a way");
        self.next =
            if is_sampling && self.chosen.way != Way::Age { market.offer(Way::Age) } else { self.chosen };
        if self.next.way != Way::Skip {
            let stepped = self.next.budget.clamp(STEP.0 * self.young_budget, STEP.1 * self.young_budget);
            self.next.budget = market.bound(stepped.min(self.next.ceiling));
        }
    }
}
