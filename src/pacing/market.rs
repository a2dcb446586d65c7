//! Pricing the ways, in nanoseconds for each byte that the program allocates.
//!
//! A cost `c` that comes once for each `b` bytes is `c / b` a byte, and the `b` bytes cost rent and cache misses. The sum is
//! least near `b = sqrt(c / rent)`. That one purchase sizes both the young budget and the room of generation 2. The rent is
//! lower as the heap is bigger, so ten times the program gets ten times the room.

use super::forecast::Forecast;
use super::{Rules, Way};

const MIB: f64 = (1 << 20) as f64;

/// The share of the program's time that must be saved for twice the memory to be worth it.
const RENT: f64 = 0.25;
/// What a process takes anyway, so that the memory of a small heap is cheap.
const BASE_FOOTPRINT: f64 = 16.0 * MIB;
/// In nanoseconds a byte: what writing new objects loses to the caches when their memory grows by a factor of e.
/// But that is no more than this share of the program's time, since a faster one cannot be writing them all.
const MISSES: (f64, f64) = (0.008, 0.08);
/// In nanoseconds a byte: the page faults that follow when a big object is promoted, which gives back its spare pages.
const PROMOTED_BIG: f64 = 0.25;
/// What the program loses if garbage becomes old, and if survivors are not packed with each parent near its children.
const NEPOTISM: f64 = 0.01;
const LOCALITY: f64 = 0.05;
/// In nanoseconds: a scrap, at whose end inline code calls the library.
const SCRAPPED: f64 = 80.0;
/// A cycle costs this many blocking collections, with what it scans again and the garbage that it keeps.
const CYCLE: f64 = 2.0;

/// Below this, a nursery gains nothing more from the caches.
pub(super) const MIN_BUDGET: f64 = 0.25 * MIB;
/// The budget may be as big as this, and that share of the roots and what is alive, with more for each thread, which has its own
/// objects in use.
const FREE_BUDGET: f64 = 4.0 * MIB;
const BUDGET_PER_LIVE: f64 = 0.75;
const THREAD_BUDGET: f64 = MIB;
/// The share of what lasting survivors cost that a bigger budget is hoped to save: none lasts for ever.
const HOPE: f64 = 0.25;
/// Pauses vary, and have a fixed part, so the part that follows the budget aims at this share of the goal.
pub(super) const AIM: f64 = 0.3;
/// But it may always be this many times the fixed part, which a smaller budget only multiplies.
pub(super) const MIN_YIELD: f64 = 2.0;
/// In nanoseconds a byte. A lower price is that of long leaves, and says nothing of other objects.
pub(super) const LEAST_PAUSE_PRICE: f64 = 0.25;
/// The survivors that any budget has may take this share.
const MAX_PASSING: f64 = 0.75;
/// Cards are taken to grow with the budget, yet a program may dirty the same ones at any. So this bounds the bytes scanned
/// for each one allocated. It is what three stores for each object of the least size come to.
const MAX_CARDS: f64 = 32.0;

/// Generation 2 may grow by this much even while it is small. Full collections also trim .NET's pools and run finalizers, so
/// they should be rare, unless a host without barriers has no others.
const MIN_ROOM: f64 = 4.0 * MIB;
const MIN_ROOM_WITHOUT_BARRIERS: f64 = 2.0 * MIB;
/// It may also grow by this share of what is alive, and if that pays, by this share more of what has to be scanned.
const ROOM_PER_LIVE: f64 = 0.35;
const ROOM_PER_SCANNED: f64 = 0.35;
/// The most is so many times that if it is all the spare memory, with no nursery beside it and no garbage that a cycle has kept.
const ROOM_FOR_ALL: f64 = 1.5;
/// This share of the holes is room that costs nothing, if all new objects go there. The rest may be too small.
const USABLE_HOLES: f64 = 2.0 / 3.0;
/// A cycle advances only at pauses, so there are this many while the room is used up.
const PAUSES_PER_ROOM: f64 = 12.0;

/// In bytes, if that much is `alive`, with that share of it in `leaves`. `is_all` says that there is no other spare memory.
/// A heap that has lately had more alive, at its `crest`, may grow as big again: collecting sooner would not lower its peak.
pub(super) fn most_room(alive: f64, crest: f64, leaves: f64, is_all: bool) -> f64 {
    let highest = alive.max(crest);
    let room = MIN_ROOM + highest * (ROOM_PER_LIVE + ROOM_PER_SCANNED * (1.0 - leaves));
    highest - alive + if is_all { ROOM_FOR_ALL * room } else { room }
}

/// A way, with the sizes in bytes that suit it best.
#[derive(Clone, Copy, Debug)]
pub(super) struct Offer {
    pub way: Way,
    pub budget: f64,
    /// The greatest budget that the pause goal allows.
    pub ceiling: f64,
    /// The share of what is allocated that becomes old.
    pub promoted: f64,
    pub price: f64,
}

/// Sizes are in bytes, and times in nanoseconds.
#[derive(Clone, Copy)]
pub(super) struct Market<'a> {
    pub forecast: &'a Forecast,
    pub rules: &'a Rules,
    /// What the last full collection found alive.
    pub live: f64,
    /// The most that one has found lately.
    pub crest: f64,
    /// The share of the usual room that the host wants generation 2 to have.
    pub thrift: f64,
    /// How far the limits let generation 2 grow.
    pub headroom: f64,
    pub holes: f64,
    /// The last budget of a young collection.
    pub budget: f64,
    /// Whether the next full collection would be a cycle, after young collections and without.
    pub has_cycles: [bool; 2],
    /// Which of those is being priced.
    pub skips: bool,
}

impl Market<'_> {
    pub fn on(&self, way: Way) -> Self {
        Self { skips: way == Way::Skip, ..*self }
    }

    pub fn is_concurrent(&self) -> bool {
        self.has_cycles[usize::from(self.skips)]
    }

    /// The memory that the program cannot do without. Roots are counted as work, at twice their size.
    fn footprint(&self) -> f64 {
        self.live + self.forecast.passing() + self.forecast.roots as f64 / 2.0
    }

    /// For each byte of memory and each one allocated.
    fn rent(&self) -> f64 {
        RENT * self.forecast.program.get() / (self.footprint() + BASE_FOOTPRINT)
    }

    fn misses(&self) -> f64 {
        MISSES.0.min(MISSES.1 * self.forecast.program.get())
    }

    /// The bytes to spread `cost` over, if that `share` of what is allocated is written to them.
    fn buy(&self, cost: f64, share: f64) -> f64 {
        let misses = self.misses() * share;
        2.0 * cost / (misses + (misses * misses + 4.0 * self.rent() * cost).sqrt()).max(f64::MIN_POSITIVE)
    }

    fn price_of_memory(&self, bytes: f64, share: f64) -> f64 {
        self.rent() * bytes + self.misses() * share * libm::log((bytes / MIN_BUDGET).max(1.0))
    }

    fn full_collection(&self) -> f64 {
        let blocking =
            self.forecast.fixed.get() + self.forecast.marked.get() * (self.live + self.forecast.passing());
        if self.is_concurrent() { CYCLE * blocking } else { blocking }
    }

    /// How far generation 2 should grow between collections, if it gets that share of what is allocated.
    pub fn room(&self, promoted: f64) -> f64 {
        let is_all = self.skips && !self.is_concurrent();
        let least = if self.rules.barriers { MIN_ROOM } else { MIN_ROOM_WITHOUT_BARRIERS };
        let least = least.max(ROOM_PER_LIVE * self.live);
        let most = most_room(self.footprint(), self.crest, self.forecast.leaves, is_all);
        let room = self.buy(promoted * self.full_collection(), promoted).clamp(least, most);
        let room = if is_all { room.max(USABLE_HOLES * self.holes) } else { room };
        if self.thrift < 1.0 {
            room.min(most.min(MIN_ROOM.max(self.live)) * self.thrift)
        } else {
            room * self.thrift
        }
    }

    /// What a byte costs once it is old.
    fn price_of_old(&self, promoted: f64) -> f64 {
        self.full_collection() / self.room(promoted).min(self.headroom)
    }

    /// All that generation 2 adds to an offer. Room that it fills only slowly is hardly used.
    fn price_of_promotion(&self, promoted: f64) -> f64 {
        let used = self
            .room(promoted)
            .min(self.buy(promoted * self.full_collection(), promoted).max(promoted * MIN_ROOM));
        promoted * self.price_of_old(promoted) + self.price_of_memory(used, promoted)
    }

    pub fn offer(&self, way: Way) -> Offer {
        let offer = if way == Way::Skip { self.on(way).skipping() } else { self.on(way).collecting(way) };
        let forgone = NEPOTISM * f64::from(way != Way::Age)
            + LOCALITY * f64::from(self.rules.may_move && !way.copies());
        Offer { price: offer.price + forgone, ..offer }
    }

    fn collecting(&self, way: Way) -> Offer {
        let Forecast { cards, big, .. } = *self.forecast;
        let (passing, lasting) = (self.forecast.passing(), self.forecast.lasting());
        let is_in_place = way == Way::InPlace || !self.rules.may_move;
        let traced = if is_in_place { self.forecast.kept() } else { self.forecast.copied.get() };
        let (traces, passing_promoted) = if way == Way::Age { (2.0, 0.0) } else { (1.0, passing) };
        // New objects go where old ones have died, and where young ones have.
        let in_holes = f64::from(is_in_place) * (1.0 - lasting + self.holes / self.room(lasting)).min(1.0);
        let (residents, scraps) = (in_holes * self.forecast.residents, in_holes * self.forecast.scraps);

        // A pause takes the first, and the second for each byte of the budget.
        let fixed = self.forecast.fixed.get();
        let constant = fixed + passing * traced;
        let proportional = traces * lasting * traced
            + (cards + residents) * self.forecast.carded.get()
            + self.forecast.handles;
        let promoted = |budget: f64| (passing_promoted / budget + lasting + big).min(1.0);
        let old = self.price_of_old(promoted(self.budget));
        let hoped = HOPE * ((traces * traced + old) * lasting + cards * self.forecast.carded.get())
            + (old + PROMOTED_BIG) * big;

        let wanted = self.buy(constant + passing_promoted * old + hoped * self.budget, 1.0);
        let ceiling = (self.aim_beside(fixed) / proportional).min(self.between_pauses(lasting + big));
        // With a budget below their size, passing survivors last, and are spread over many pauses.
        let is_passing_too_long =
            passing * traced > (MAX_PASSING * self.rules.pause_goal).max(MIN_YIELD * fixed);
        let ceiling =
            if is_passing_too_long { ceiling.min(self.aim_beside(fixed) / traced) } else { ceiling };
        let ceiling = ceiling.max(cards * self.budget / MAX_CARDS);
        let budget = self.bound(wanted.min(ceiling));
        let price = constant / budget
            + proportional
            + scraps * SCRAPPED
            + big * PROMOTED_BIG
            + self.price_of_memory(budget, 1.0 - promoted(budget));
        Offer {
            way,
            budget,
            ceiling,
            promoted: promoted(budget),
            price: price + self.price_of_promotion(promoted(budget)),
        }
    }

    fn skipping(&self) -> Offer {
        let (room, fixed) = (self.room(1.0), self.forecast.fixed.get());
        // The handles and the weak slots of the dead are only put off.
        let price = self.price_of_promotion(1.0)
            + self.forecast.scraps * SCRAPPED
            + self.forecast.big * PROMOTED_BIG
            + self.forecast.handles;
        if !self.is_concurrent() {
            return Offer { way: Way::Skip, budget: room, ceiling: room, promoted: 1.0, price };
        }
        let ceiling = self.aim_beside(fixed) / self.forecast.adopted.get().max(LEAST_PAUSE_PRICE);
        let budget = self.bound(ceiling.min(self.between_pauses(1.0)));
        Offer {
            way: Way::Skip,
            budget,
            ceiling,
            promoted: 1.0,
            price: price + self.forecast.adopted.get() + fixed / budget,
        }
    }

    /// What the part of a pause that follows the budget should take, if the roots take `fixed`.
    fn aim_beside(&self, fixed: f64) -> f64 {
        (AIM * self.rules.pause_goal).max(MIN_YIELD * fixed)
    }

    /// The greatest budget with which generation 2 does not overshoot its room, if it gets that share. But a pause that is
    /// costly in itself may come as rarely as it pays.
    fn between_pauses(&self, promoted: f64) -> f64 {
        let filling = self.room(promoted) / promoted.max(f64::MIN_POSITIVE);
        let pauses = if self.is_concurrent() { PAUSES_PER_ROOM } else { 2.0 };
        (filling / pauses).max(self.buy(self.forecast.fixed.get(), 1.0).min(filling / 2.0))
    }

    /// The greatest young budget for a program of this size.
    fn affordable(&self) -> f64 {
        let size = self.live + self.forecast.passing() + self.forecast.roots as f64;
        BUDGET_PER_LIVE * size + FREE_BUDGET + THREAD_BUDGET * (self.forecast.threads - 1) as f64
    }

    /// What the settings and the size of the program allow of a young `budget`.
    pub fn bound(&self, budget: f64) -> f64 {
        let Rules { fixed_budget, max_budget, is_bounded, .. } = *self.rules;
        let amortizing = if is_bounded { 0.0 } else { self.buy(self.forecast.fixed.get(), 1.0) };
        let budget = budget.min(self.affordable()).max(MIN_BUDGET).min(amortizing.max(max_budget as f64));
        fixed_budget.map_or(budget, |fixed| fixed as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn room(alive: f64, crest: f64, leaves: f64, is_all: bool) -> f64 {
        most_room(alive * MIB, crest * MIB, leaves, is_all).round() / MIB
    }

    #[test]
    fn leaves_earn_less_room_than_what_has_to_be_scanned() {
        assert_eq!([0.0, 0.5, 1.0].map(|leaves| room(100.0, 0.0, leaves, false)), [74.0, 56.5, 39.0]);
        assert_eq!([room(100.0, 0.0, 0.0, true), room(0.0, 0.0, 0.0, false)], [111.0, 4.0]);
    }

    #[test]
    fn a_heap_below_its_crest_may_reach_the_same_peak() {
        for alive in [1.0, 50.0, 100.0] {
            assert_eq!(alive + room(alive, 100.0, 0.0, false), 174.0);
        }
    }
}
