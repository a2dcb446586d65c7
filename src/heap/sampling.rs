//! Sampling allocations. Points fall on each thread's allocated bytes as a Poisson process, and an object with a
//! point in it is sampled. No piece reaches past the next point, so the fast paths need no test of their own.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;

use super::{Heap, Request};
use crate::host::{AllocContext, Host, Sample};
use crate::object::{Address, ObjectRef, WORD};
use crate::os::{Lock, lock, random_seed, rank};
use crate::report::Result;

#[derive(Default)]
pub(super) struct Sampler {
    /// The mean bytes between points, or zero. It changes with the threads stopped, so relaxed order serves.
    interval: AtomicUsize,
    random: Lock<Option<Rng>, { rank::SAMPLER }>,
}

impl Sampler {
    pub fn interval(&self) -> usize {
        self.interval.load(Relaxed)
    }

    pub fn set_interval(&self, interval: usize) {
        self.interval.store(interval, Relaxed);
    }

    /// The most that a new piece for `context` may hold.
    pub fn piece_limit(&self, context: &AllocContext) -> usize {
        if self.interval() == 0 {
            usize::MAX
        } else {
            context.bytes_before_sample().unwrap_or(0) / WORD * WORD
        }
    }

    /// Puts the context's next point an exponentially distributed distance away, and returns that.
    fn place_point(&self, context: &AllocContext, interval: usize) -> usize {
        let seeded = || Rng::with_seed(random_seed());
        let uniform = lock(&self.random).get_or_insert_with(seeded).f64();
        let distance = (-libm::log1p(-uniform) * interval as f64) as u32;
        context.sample_after(distance);
        distance as usize
    }
}

impl Heap {
    /// `allocate_anew`, while sampling is on.
    #[cold]
    pub(super) fn allocate_sampling(
        &self,
        host: &dyn Host,
        context: &AllocContext,
        request: &Request,
    ) -> Result<Address> {
        let (sampler, size, interval) = (&self.sampler, request.size, self.sampler.interval());
        // An object from elsewhere brings the point nearer than the end of the piece.
        self.retire_context(context);
        let distance =
            context.bytes_before_sample().unwrap_or_else(|| sampler.place_point(context, interval));
        let address = self.allocate_anew(host, context, request)?;
        if size > distance {
            // The interval may have changed in a pause, and the piece was then not cut at this point.
            self.retire_context(context);
            sampler.place_point(context, interval);
            let chance = -libm::expm1(-(size as f64) / interval as f64);
            host.aside(&mut || {
                let mut sample = Sample { ty: request.ty, size, weight: 1.0 / chance, stack: Vec::new() };
                host.sampled(&mut sample);
                if let Some(profile) = &mut *lock(&self.reports.profile) {
                    // SAFETY: the caller writes the type before any pause.
                    profile.record(
                        unsafe { ObjectRef::at(address) },
                        sample,
                        host,
                        &self.handles,
                        &self.space,
                    );
                }
            });
        }
        Ok(address)
    }
}
