//! The library's side tables, for a heap of one old region of small objects, which has no memory.

#[path = "../../../src/space/arena.rs"]
mod arena;
#[path = "../../../src/space/bitmap.rs"]
mod bitmap;
#[path = "../../../src/space/marking.rs"]
mod marking;
#[path = "../../../src/space/places.rs"]
mod places;
#[path = "../../../src/space/table.rs"]
mod table;
#[path = "../../../src/space/tap.rs"]
mod tap;

use std::sync::atomic::{AtomicBool, AtomicU64};

pub use arena::*;
pub use bitmap::*;
pub use marking::*;
pub use places::*;
pub use table::*;
pub use tap::*;

use crate::object::{Address, ObjectRef};
use crate::os::memory::Reservation;

pub const REGION_SIZE: usize = 1 << 16;
pub const BASE: Address = Address(1 << 30);

pub struct Space {
    pub live: Bitmap,
    pub marks: Bitmap,
    pub cycle: CyclePlaces,
    watch: Table<AtomicU64>,
    watch_unit: usize,
    marking: AtomicBool,
    ledger: Ledger,
    tables: Vec<Reservation>,
}

fn table<T: Zeroed>(owner: &mut Vec<Reservation>) -> Table<T> {
    const LENGTH: usize = REGION_SIZE / BLOCK_SIZE;
    let memory = Reservation::new(LENGTH * size_of::<T>()).unwrap();
    let start = memory.start();
    memory.open(start..start + LENGTH * size_of::<T>());
    owner.push(memory);
    // SAFETY: it holds zeros, and the space owns both.
    unsafe { Table::new(Address(start), LENGTH) }
}

impl Default for Space {
    fn default() -> Self {
        let mut tables = Vec::new();
        let [live, marks] = [(); 2].map(|()| Bitmap::new(BASE, table(&mut tables)));
        let [grey, waiting] = [(); 2].map(|()| Places::new(BASE, table(&mut tables), table(&mut tables)));
        let (cycle, watch) = (CyclePlaces { grey, waiting }, table(&mut tables));
        let (watch_unit, marking) = (marking::WATCHED_SIZE, AtomicBool::default());
        Self { live, marks, cycle, watch, watch_unit, marking, ledger: Ledger, tables }
    }
}

impl Space {
    pub fn base(&self) -> Address {
        BASE
    }

    pub fn size(&self) -> usize {
        REGION_SIZE
    }

    pub fn frontier(&self) -> Address {
        BASE + REGION_SIZE
    }

    pub fn region(&self) -> Region<'_> {
        Region { space: self }
    }

    /// All that lies below the region.
    pub fn is_young(&self, object: ObjectRef) -> bool {
        object.address() < BASE
    }

    pub fn is_marked(&self, address: Address) -> bool {
        self.marks.get(address)
    }

    pub fn warm_up(&self) -> Option<usize> {
        None
    }

    fn try_charge(&self, _bytes: usize) -> bool {
        true
    }

    fn generation_of(&self, _: Address) -> Generation {
        Generation::OLD
    }

    fn fate_map(&self) -> FateMap {
        FateMap
    }
}

#[derive(Clone, Copy)]
pub struct Region<'a> {
    space: &'a Space,
}

impl Region<'_> {
    fn head(self) -> Self {
        self
    }

    fn kind(self) -> Kind {
        Kind::Small
    }

    fn run_object(self) -> ObjectRef {
        unreachable!("there is no run")
    }
}

#[derive(PartialEq)]
enum Kind {
    Free,
    Small,
    Run,
    RunTail,
}

#[derive(PartialEq)]
struct Generation;

impl Generation {
    const OLD: Self = Self;
}

pub struct Fate;

impl Fate {
    fn generation(&self) -> Generation {
        Generation::OLD
    }
}

struct FateMap;

impl FateMap {
    fn get(self, _: Address) -> Option<Fate> {
        Some(Fate)
    }
}

struct Ledger;

impl Ledger {
    fn refund(&self, _bytes: usize) {}
}

struct Nursery;

impl Nursery {
    fn is_usable(gap_size: usize) -> bool {
        gap_size >= 512
    }
}
