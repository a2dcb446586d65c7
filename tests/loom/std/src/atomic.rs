//! Loom's atomics, behind pointers for which zeros are a valid value, as the library's tables need.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Deref;
use std::rc::Rc;

pub use loom::sync::atomic::{Ordering, fence};

loom::thread_local! {
    static HAS_STORED_IN_SEQUENCE: Cell<bool> = Cell::new(false);
}

// A model's threads all run on one of the OS's.
std::thread_local! {
    /// The atomics that stand for words of raw memory.
    static WORDS: RefCell<HashMap<usize, Rc<dyn Any>>> = RefCell::default();
    /// Owns the atomics of the present run.
    static MADE: RefCell<Vec<Rc<dyn Any>>> = RefCell::default();
}

/// Has the model see the accesses to `word`, whose own memory then stays as it is.
pub fn track(word: &usize) {
    let atomic = Rc::new(AtomicUsize::new(*word));
    WORDS.with_borrow_mut(|words| words.insert(std::ptr::from_ref(word).addr(), atomic));
}

fn keep<T: 'static>(value: T) -> *const T {
    let kept = Rc::new(value);
    MADE.with_borrow_mut(|made| made.push(kept.clone()));
    Rc::as_ptr(&kept)
}

macro_rules! atomics {
    ($($name:ident: $value:ty, $stock:ident;)*) => {
        /// Begins a run, in which `zeros` atomics of each type may be used that `new` has not made. Loom wants the making
        /// of an atomic to happen before each use, so they are made here.
        ///
        /// # Safety
        /// No atomic of an earlier run may be used again.
        pub unsafe fn begin_run(zeros: usize) {
            WORDS.take();
            MADE.take();
            $(
                let stock: Vec<_> = (0..zeros).map(|_| loom::sync::atomic::$name::default()).collect();
                $stock.set((stock.as_ptr(), zeros));
                keep(stock);
            )*
        }

        $(
            std::thread_local! {
                static $stock: Cell<(*const loom::sync::atomic::$name, usize)> = Cell::default();
            }

            #[derive(Default)]
            pub struct $name(Cell<*const loom::sync::atomic::$name>);

            // SAFETY: a model's threads take turns on one of the OS's, and never within an access to the cell.
            unsafe impl Sync for $name {}
            // SAFETY: likewise.
            unsafe impl Send for $name {}

            impl $name {
                pub fn new(value: $value) -> Self {
                    Self(Cell::new(keep(value.into())))
                }

                /// # Safety
                /// The word must not be tracked anew while the result is in use.
                pub unsafe fn from_ptr<'a>(pointer: *mut $value) -> &'a Self {
                    let atomic = WORDS.with_borrow(|words| words[&pointer.addr()].clone());
                    // SAFETY: the caller's promise keeps it in the table.
                    unsafe { &*std::ptr::from_ref(atomic.downcast_ref().unwrap()) }
                }

                /// Loom would leave a store unordered against a racing read-modify-write, and later loads could see
                /// either. A swap has its place in the order.
                pub fn store(&self, value: $value, order: Ordering) {
                    self.swap(value, if order == Ordering::SeqCst { Ordering::Release } else { order });
                    if order == Ordering::SeqCst {
                        HAS_STORED_IN_SEQUENCE.with(|it| it.set(true));
                    }
                }

                /// Loom takes `SeqCst` accesses for acquire and release, and knows it only in fences. So one comes
                /// between such a store and the next such load.
                pub fn load(&self, order: Ordering) -> $value {
                    if order == Ordering::SeqCst && HAS_STORED_IN_SEQUENCE.with(Cell::take) {
                        fence(Ordering::SeqCst);
                    }
                    (**self).load(order)
                }
            }

            impl From<$value> for $name {
                fn from(value: $value) -> Self {
                    Self::new(value)
                }
            }

            impl Deref for $name {
                type Target = loom::sync::atomic::$name;

                fn deref(&self) -> &Self::Target {
                    if self.0.get().is_null() {
                        let (stock, left) = $stock.get();
                        $stock.set((stock, left.checked_sub(1).expect("the model needs more zeros")));
                        self.0.set(stock.wrapping_add(left - 1));
                    }
                    // SAFETY: `MADE` keeps it until the next run.
                    unsafe { &*self.0.get() }
                }
            }
        )*
    };
}

atomics! {
    AtomicBool: bool, BOOLS;
    AtomicU8: u8, BYTES;
    AtomicU32: u32, HALVES;
    AtomicU64: u64, LONGS;
    AtomicUsize: usize, SIZES;
}
