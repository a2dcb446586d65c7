//! What must hold of the side tables and the allocators, mostly against naive models.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;

use super::*;
use crate::host::Stopped;
use crate::object::{Address, MIN_OBJECT_SIZE, Span, WORD};

const MIB: usize = 1 << 20;

fn space() -> Space {
    Space::reserve(32 * MIB, false).unwrap()
}

fn old_region(space: &Space) -> Region<'_> {
    space.take_small(Account::Small, Generation::OLD).unwrap()
}

fn for_each_seed(count: u64, test: impl Fn(&Space, &mut Rng)) {
    for seed in 0..count {
        println!("seed {seed}");
        test(&space(), &mut Rng::with_seed(seed));
    }
}

/// Sets the live bits of random objects, and returns their memory. They touch each other and the region's ends often.
fn scatter(region: Region, rng: &mut Rng) -> Vec<Range<Address>> {
    let (mut objects, mut cursor, end) = (Vec::new(), region.start(), region.range().end);
    while end - cursor >= MIN_OBJECT_SIZE {
        let most = if rng.u8(..8) == 0 { 200 } else { 12 };
        let is_object = rng.u8(..3) != 0;
        let size = (rng.usize(if is_object { 3 } else { 1 }..most) * WORD).min(end - cursor);
        if is_object {
            region.space().live.set_object(cursor + WORD, size);
            objects.push(cursor..cursor + size);
        }
        cursor += size;
    }
    objects
}

fn total(ranges: &[Range<Address>]) -> usize {
    ranges.iter().map(|range| range.end - range.start).sum()
}

fn steps(range: Range<Address>, step: usize) -> impl Iterator<Item = Address> {
    (range.start.0..range.end.0).step_by(step).map(Address)
}

fn old_run(space: &Space, size: usize, account: Account) -> Option<Region<'_>> {
    Some(space.take_run(0, size, account)?.enter_service(Generation::OLD).0)
}

#[test]
fn a_bitmap_gives_the_object_of_each_word_and_the_holes_between() {
    for_each_seed(20, |space, rng| {
        let (region, live) = (old_region(space), &space.live);
        let objects = scatter(region, rng);
        scatter(old_region(space), rng);
        for word in steps(region.start() + WORD..region.range().end, WORD) {
            let next = objects.get(objects.partition_point(|it| it.end <= word));
            let expected = next.filter(|it| it.start < word).map(|it| it.start + WORD);
            assert_eq!(live.object_covering(word).map(|it| it.address()), expected);
            assert_eq!(live.is_object(word), expected == Some(word));
        }
        let starts = [region.start()].into_iter().chain(objects.iter().map(|it| it.end));
        let ends = objects.iter().map(|it| it.start).chain([region.range().end]);
        let holes = starts.zip(ends).map(|(start, end)| start..end).filter(|hole| !hole.is_empty());
        assert_eq!(live.holes(region.range()).collect::<Vec<_>>(), holes.collect::<Vec<_>>());
        assert_eq!(live.object_bytes(region.range()), total(&objects));
    });
}

#[test]
fn a_survey_counts_the_holes_behind_any_object() {
    for_each_seed(20, |space, rng| {
        let region = old_region(space);
        let objects = scatter(region, rng);
        scatter(old_region(space), rng);
        for rest in objects.iter().map(|object| object.start..region.range().end) {
            let holes: Vec<_> = space.live.holes(rest.clone()).collect();
            assert_eq!(space.live.survey(rest), (holes.len(), total(&holes)));
        }
    });
}

#[test]
fn each_scrap_is_given_once_or_becomes_a_filler() {
    for_each_seed(20, |space, rng| {
        let region = old_region(space);
        scatter(region, rng);
        // SAFETY: no allocator is in the region.
        let (mut scraps, mut given) = (unsafe { space.scraps_in(region.room()) }, Vec::new());
        for _ in 0..100 {
            let least = rng.usize(3..20) * WORD;
            if let Some(scrap) = space.take_scrap(&mut scraps, least, 256) {
                assert!(scrap.size() >= least);
                given.push(scrap.start()..scrap.end());
            }
        }
        space.give_up_scraps(scraps);
        assert!(given.len() > 10);
        let mut given = given.into_iter().peekable();
        for hole in region.holes().filter(|hole| given.next_if_eq(hole).is_none()) {
            // SAFETY: the region is in use, so it can be read.
            assert_eq!(unsafe { Span::filler_size(hole.start) }, Some(hole.end - hole.start));
        }
        assert_eq!(given.next(), None);
    });
}

#[test]
fn only_a_running_thread_searches_past_many_regions_of_useless_holes() {
    let (space, lists) = (space(), HoleLists::default());
    let with_holes_of = |size: usize| {
        let region = old_region(&space);
        for start in steps(region.range(), 256) {
            space.live.set_object(start + size + WORD, 256 - size);
        }
        region.set_used(space.live.object_bytes(region.range()));
        lists.offer(region);
        region
    };
    let regions = [[64; 20], [128; 20], [64; 20]].map(|sizes| sizes.map(with_holes_of));
    let (mut allocator, home) = (HoleAllocator::default(), (Account::Small, Generation::OLD));
    let lies_in = |start: Address, row: &[Region]| row.iter().any(|region| region.start() == start);
    let for_survivor = allocator.search(96, &space, &lists, home).unwrap().start();
    assert!(!lies_in(for_survivor, regions.as_flattened()), "a pause has searched far");
    let for_thread = lists.take_fitting(96, Reuse::All, false, &space).unwrap();
    assert!(lies_in(for_thread.start(), &regions[1]));
}

#[test]
fn a_window_shows_the_objects_that_overlap_it() {
    for_each_seed(20, |space, rng| {
        let region = old_region(space);
        let objects = scatter(region, rng);
        for _ in 0..200 {
            let start = region.start() + rng.usize(..REGION_SIZE / WORD) * WORD;
            let window = start..region.range().end.min(start + rng.usize(1..300) * WORD);
            let overlap = objects.iter().filter(|it| it.start + WORD < window.end && window.start < it.end);
            let with_ends = space.live.objects(window.clone()).map(|(object, end)| object.start()..end);
            assert!(with_ends.eq(overlap.clone().cloned()), "{window:?}");
            let mut starts = Vec::new();
            space.live.for_each_object(window.clone(), |object| starts.push(object.start()));
            assert!(starts.into_iter().eq(overlap.map(|it| it.start)), "{window:?}");
        }
    });
}

#[test]
fn a_racing_mark_sets_the_same_bits_and_wins_once() {
    for_each_seed(20, |space, rng| {
        let region = old_region(space);
        let mut objects = scatter(region, rng);
        rng.shuffle(&mut objects);
        for is_first in [true, false] {
            for object in &objects {
                let size = object.end - object.start;
                assert_eq!(space.marks.race_to_set_object(object.start + WORD, size), is_first);
            }
        }
        assert!(steps(region.range(), WORD).all(|word| space.marks.get(word) == space.live.get(word)));
    });
}

#[test]
fn places_are_taken_once_in_stretches_that_lie_in_one_region() {
    for_each_seed(20, |space, rng| {
        let (places, end, mut model) = (&space.cards, space.base() + 6 * MIB, BTreeSet::new());
        let place_of = |address: Address| Address(address.0 / PLACE_SIZE * PLACE_SIZE);
        for _ in 0..60 {
            let start = space.base() + rng.usize(..5 * MIB);
            let (range, region) = (start..start + rng.usize(1..2 * REGION_SIZE), space.region_of(start));
            match rng.u8(..3) {
                0 => assert_eq!(places.add(start), model.insert(place_of(start))),
                1 => {
                    places.add_range(range.clone());
                    model.extend(steps(place_of(start)..range.end, PLACE_SIZE));
                }
                _ => {
                    places.remove(region.range());
                    model.retain(|place| !region.range().contains(place));
                }
            }
        }
        assert!(steps(space.base()..end, PLACE_SIZE).all(|it| places.contains(it) == model.contains(&it)));
        places.take_all(end, |stretch| {
            assert!(stretch.end <= space.region_of(stretch.start).range().end);
            steps(stretch, PLACE_SIZE).for_each(|place| assert!(model.remove(&place)));
        });
        assert!(model.is_empty());
        assert_eq!(places.find_chunk(places.chunks_below(end)), None);
    });
}

#[test]
fn a_place_that_is_added_while_it_is_visited_stays() {
    let space = space();
    space.cards.add(space.base());
    space.cards.take_all(space.base() + MIB, |stretch| assert!(space.cards.add(stretch.start)));
    assert!(space.cards.contains(space.base()));
}

#[test]
fn the_pool_gives_the_lowest_free_regions_and_the_ledger_adds_up() {
    for_each_seed(10, |space, rng| {
        let (mut held, mut is_taken) = (Vec::<Region>::new(), vec![false; space.size() / REGION_SIZE]);
        for _ in 0..300 {
            if held.len() > rng.usize(..60) {
                let region = held.swap_remove(rng.usize(..held.len()));
                is_taken[region.indices()].fill(false);
                space.free(region);
            } else {
                let (account, size) =
                    (Account::ALL[rng.usize(..3)], rng.usize(3..5 * REGION_SIZE / WORD) * WORD);
                let (region, count) = match rng.bool() {
                    true => (space.take_small(account, Generation::OLD), 1),
                    false => (old_run(space, size, account), size.div_ceil(REGION_SIZE)),
                };
                let first = is_taken.windows(count).position(|row| !row.contains(&true)).unwrap();
                assert_eq!(region.unwrap().indices(), first..first + count);
                assert!(space.regions_at(first..first + count).all(|it| it.head().index() == first));
                is_taken[first..first + count].fill(true);
                held.extend(region);
            }
            if rng.u8(..20) == 0 {
                let kept = rng.usize(..MIB);
                space.release(kept);
                assert!(space.warm_bytes() <= kept);
            }
            let occupied: usize = Account::ALL.map(|it| space.ledger.occupied_by(it)).iter().sum();
            assert_eq!(occupied, held.iter().map(|it| it.extent()).sum::<usize>());
            assert!(space.ledger.committed() >= occupied + space.warm_bytes());
        }
        assert_eq!(space.check(Stopped::for_test()), Ok(()));
        held.into_iter().for_each(|region| space.free(region));
        space.release(0);
        assert_eq!((space.ledger.committed(), space.free_addresses()), (0, space.size()));
    });
}

#[test]
fn a_limit_is_never_passed_and_leaves_the_collector_a_reserve() {
    let space = space();
    space.set_limits(2 * MIB, [0; 3]).unwrap();
    let promised = space.headroom();
    let held: Vec<_> = std::iter::from_fn(|| space.take_small(Account::Small, Generation::OLD)).collect();
    assert_eq!(held.len() * REGION_SIZE, promised);
    let mut arena = Arena::new(MIB).unwrap();
    assert!(std::iter::from_fn(|| arena.grow(REGION_SIZE, &space)).count() > 0);
    assert!(space.ledger.committed() <= 2 * MIB);
    assert!(space.set_limits(MIB, [0; 3]).is_err());

    // The run fits in none of the gaps, so their memory must go back to pay for it.
    held.into_iter().step_by(2).for_each(|region| space.free(region));
    assert!(old_run(&space, 8 * REGION_SIZE, Account::Large).is_some());
    assert!(space.ledger.committed() <= 2 * MIB);
}

#[test]
fn only_small_regions_pay_for_bitmaps() {
    let space = space();
    let run = || old_run(&space, REGION_SIZE, Account::Large).unwrap();
    space.free(run());
    let without_bitmaps = space.ledger.committed();
    assert!(without_bitmaps < REGION_SIZE + 256);
    let small = old_region(&space);
    space.discard_unused_bitmaps();
    assert_eq!(space.ledger.committed(), without_bitmaps + 2 * space.page_size);
    space.free(small);
    run();
    space.discard_unused_bitmaps();
    assert_eq!(space.ledger.committed(), without_bitmaps);
}

#[test]
fn a_trimmed_region_offers_only_what_it_is_charged_for_until_it_is_freed() {
    let (space, size) = (space(), REGION_SIZE / 2 + WORD);
    let (region, kept) = (old_region(&space), size.next_multiple_of(space.page_size));
    space.live.set_object(region.start() + WORD, size);
    region.set_used(size);
    let before = space.ledger.committed();
    // SAFETY: its bits are set, and no allocator has been in it.
    unsafe { region.trim() };
    assert_eq!(
        (region.room().end - region.start(), before - space.ledger.committed()),
        (kept, REGION_SIZE - kept)
    );
    assert_eq!(space.check(Stopped::for_test()), Ok(()));

    let (lists, home) = (HoleLists::default(), (Account::Small, Generation::OLD));
    lists.offer(region);
    let found = HoleAllocator::default().search(kept - size + WORD, &space, &lists, home).unwrap();
    assert!(!region.range().contains(&found.start()));

    space.live.clear(region.range());
    space.free(region);
    assert_eq!(old_region(&space).room(), region.range());
}

#[test]
fn the_limit_of_one_account_leaves_the_others_alone() {
    let space = space();
    space.set_limits(0, [0, 0, 2 * REGION_SIZE]).unwrap();
    assert_eq!(std::iter::from_fn(|| space.take_small(Account::Pinned, Generation::OLD)).count(), 2);
    assert!(space.take_small(Account::Small, Generation::OLD).is_some());
}

#[test]
fn objects_and_fillers_tile_the_nursery_however_pieces_were_given() {
    for_each_seed(40, |space, rng| {
        let (mut nursery, tap, mut is_open) = (Nursery::default(), Tap::default(), false);
        let (mut contexts, mut objects, mut drawn) = (<[Span; 3]>::default(), Vec::new(), 0);
        for _ in 0..400 {
            let most = if rng.u8(..8) == 0 { MAX_SMALL_SIZE } else { 400 };
            let (unused, least) = (&mut contexts[rng.usize(..3)], rng.usize(3..most / WORD) * WORD);
            let wanted = 4096 << rng.u8(..5);
            let mut piece = if let Some(piece) = tap.draw(least, wanted, unused) {
                drawn += 1;
                std::mem::take(unused).into_filler();
                piece
            } else {
                if is_open {
                    nursery.take_back(tap.shut());
                }
                nursery.give_back(std::mem::take(unused));
                let piece = nursery.take((least, wanted), false, &HoleLists::default(), space).unwrap().0;
                // It keeps the nursery's regions from lying in a row.
                if rng.u8(..4) == 0 {
                    old_region(space);
                }
                let lent = nursery.lend(rng.usize(..6 * REGION_SIZE), space);
                is_open = lent.map(|span| tap.open(span)).is_some();
                piece
            };
            assert!(piece.size() >= least && piece.end() <= space.region_of(piece.start()).range().end);
            let left = rng.usize(..80) * WORD;
            let object = piece.take(piece.size().saturating_sub(left).max(least)).unwrap();
            object.zero_head();
            objects.push(object.start()..object.end());
            *unused = piece;
        }
        assert!(drawn > 40, "the tap has hardly been used");
        if is_open {
            nursery.take_back(tap.shut());
        }
        contexts.into_iter().for_each(|unused| nursery.give_back(unused));
        nursery.make_walkable();

        objects.sort_by_key(|object| object.start);
        let mut expected = objects.into_iter();
        for region in space.regions_in_use().filter(|it| it.generation() == Generation::NURSERY) {
            let mut cursor = region.start();
            while cursor < region.range().end {
                // SAFETY: the region is in use, so it can be read.
                cursor += unsafe { Span::filler_size(cursor) }.unwrap_or_else(|| {
                    let object = expected.next().expect("bytes are lost");
                    assert_eq!(object.start, cursor);
                    object.end - object.start
                });
            }
            assert_eq!(cursor, region.range().end);
        }
        assert_eq!(expected.next(), None);
    });
}

#[test]
fn relocated_objects_are_packed_or_keep_their_distances() {
    for_each_seed(20, |space, rng| {
        let [region, first_home, second_home] = [(); 3].map(|()| old_region(space));
        let objects = scatter(region, rng);
        let block_of = |object: &Range<Address>| (object.start + WORD).0 / BLOCK_SIZE;
        let (mut home, mut to, mut moves) = (0, first_home.start() + REGION_SIZE * 3 / 4, Vec::new());
        space.with_relocations(|| {
            for block in objects.chunk_by(|left, right| block_of(left) == block_of(right)) {
                let (start, is_verbatim) = (block[0].start, rng.bool());
                let size = if is_verbatim { block.last().unwrap().end - start } else { total(block) };
                if home == 0 && to + size > first_home.range().end {
                    (home, to) = (1, second_home.start());
                }
                region.relocate_block(start + WORD, to + WORD, home, is_verbatim);
                for (index, object) in block.iter().enumerate() {
                    let distance = if is_verbatim { object.start - start } else { total(&block[..index]) };
                    moves.push((object.start + WORD, to + distance + WORD));
                }
                to += size;
            }
            moves.iter().for_each(|&(from, to)| assert_eq!(space.relocated(from), to));
        });
        assert_eq!((moves.len(), home), (objects.len(), 1));
    });
}

#[test]
fn the_check_names_each_fault() {
    fn mark(region: Region) {
        region.space().marks.set_object(region.start() + WORD, MIN_OBJECT_SIZE);
    }
    type Damage = fn(&Space, Region);
    let faults: [(&str, Damage); 12] = [
        ("a fate is left", |_, region| region.set_fate(Action::Mark, Generation::OLD)),
        ("a fate is left", |_, region| region.set_fate(Action::Stay, Generation::SURVIVOR)),
        ("marks are left", |_, region| mark(region)),
        ("marks are left", |_, region| _ = region.mark_run()),
        ("what was trimmed", |space, region| {
            space.live.set_object(region.start() + WORD, REGION_SIZE);
            region.set_used(REGION_SIZE);
            region.info().trimmed.store(BLOCK_SIZE as u32, Relaxed);
        }),
        ("miscounted", |_, region| region.set_used(MIN_OBJECT_SIZE)),
        ("no object is marked", |space, region| {
            space.begin_sweep(Stopped::for_test());
            mark(region);
        }),
        ("the ledger", |space, _| space.ledger.tally(2, 0, 8)),
        ("young regions", |space, region| space.add_young(region)),
        ("young regions", |_, region| region.set_generation(Generation::SURVIVOR)),
        ("places are left", |space, region| _ = space.deferred.add(region.start())),
        ("places are left", |space, region| _ = space.cycle.grey.add(region.start())),
    ];
    for (name, damage) in faults {
        let (space, stopped) = (space(), Stopped::for_test());
        let region = old_region(&space);
        space.take_small(Account::Small, Generation::NURSERY).unwrap();
        assert_eq!(space.check(stopped), Ok(()));
        damage(&space, region);
        let fault = space.check(stopped).expect_err(name);
        assert!(fault.contains(name), "{fault}, and not {name}");
    }
}

#[test]
fn a_blank_run_is_hidden_but_counts_against_its_limit_until_a_fork_frees_it() {
    let space = Space::reserve(16 << 20, false).unwrap();
    space.ledger.set_limits(0, [0, 12 * REGION_SIZE, 0]);
    let take = || space.take_run(0, 8 * REGION_SIZE, Account::Large);
    let start = take().unwrap().object().start();
    assert!(take().is_none());
    assert_eq!(space.regions_in_use().count(), 0);
    assert_eq!(space.object_at(Stopped::for_test(), start + REGION_SIZE), None);
    // SAFETY: the run is not used again.
    unsafe { space.free_blank_runs() };
    let (run, object) = take().unwrap().enter_service(Generation::OLD);
    assert_eq!((object.start(), space.ledger.occupied_by(Account::Large)), (start, run.extent()));
}

#[test]
fn no_page_is_watched_in_part_for_a_barrier_that_cannot_tell() {
    let watched = |space: &Space| {
        let edge = old_region(space).start() + (1 << WATCH_SHIFT);
        space.watch(edge - WORD..edge + WORD);
        space.absorb_watch(Stopped::for_test())
    };
    let mut space = space();
    assert_eq!(watched(&space), 2 * 512);
    space.watch_whole_pages();
    assert_eq!(watched(&space), 2 * 4096);
}

#[test]
fn the_regions_that_a_pause_will_copy_into_get_their_pages_first() {
    let (space, bytes) = (space(), 3 * MIB);
    space.touch_next(bytes);
    assert_eq!(space.warm_bytes() / MIB, bytes / MIB);
    for _ in 0..bytes / REGION_SIZE {
        let range = old_region(&space).range();
        assert_eq!(space.reservation.resident_bytes(range.start.0..range.end.0), REGION_SIZE);
    }
}

#[test]
fn a_huge_page_that_is_slow_to_come_is_passed_by_until_it_is_there() {
    let space = space();
    let fetching = fetching::Fetching { is_under_way: true, huge_page: 0..32, is_slow: false };
    crate::os::lock(&space.pool).fetching = fetching;
    assert_eq!(old_region(&space).index, 0);
    crate::os::lock(&space.pool).fetching.is_slow = true;
    assert_eq!([old_region(&space).index, old_region(&space).index], [32, 33]);
    space.forget_fetch();
    assert_eq!(old_region(&space).index, 1);
}
