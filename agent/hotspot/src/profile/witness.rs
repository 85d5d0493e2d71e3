//! A sampled object with its stack, and the bytes that it has come to stand for.

use agent_ebpf::metadata::mix;
use jiff::Timestamp;
use model::AllocationSample;
use std::{
    cell::{Cell, RefCell},
    rc::{Rc, Weak},
    sync::Arc,
};

/// While it or a copy lasts, its account can gain bytes.
#[derive(Clone)]
pub struct Witness {
    pub account: Rc<Account>,
    /// The kernel's weight for it, which counts only against others of its shape.
    pub drawn_bytes: f64,
    /// Tells it from those of other lines and classes.
    pub site: u64,
    /// Its thread, if that keeps step with its buffers.
    pub in_step: Option<u32>,
    pub bias: Option<Bias>,
    _lease: Rc<()>,
}

/// An error that all of a site's bytes have in common, so that more of them make it no smaller.
#[derive(Clone, Default)]
pub struct Bias {
    /// Its standard deviation, as a part of the bytes.
    pub part: f64,
    pub bytes: Rc<Cell<f64>>,
}

pub struct Account {
    sample: RefCell<Arc<AllocationSample>>,
    bytes: Cell<f64>,
    /// What has been reported of those. `None` until the sample itself has been.
    reported: Cell<Option<u64>>,
    /// The variance that its new bytes bring with them.
    doubt: Cell<f64>,
    is_listed: Cell<bool>,
    lease: Weak<()>,
}

/// The accounts that have something to report.
#[derive(Default)]
pub struct Payments(Vec<Rc<Account>>);

impl Witness {
    /// The same, with another weight.
    pub fn weighing(&self, drawn_bytes: f64) -> Self {
        Self { drawn_bytes, ..self.clone() }
    }

    pub fn new(sample: AllocationSample, drawn_bytes: u64) -> Self {
        let own = sample.stack.own_frame().map_or(0, |frame| frame.id);
        let site = mix(mix(0, own), sample.stack.top().id);
        let lease = Rc::new(());
        let account = Account {
            sample: Arc::new(sample).into(),
            bytes: 0.0.into(),
            reported: None.into(),
            doubt: 0.0.into(),
            is_listed: false.into(),
            lease: Rc::downgrade(&lease),
        };
        let drawn_bytes = drawn_bytes.max(1) as f64;
        Self {
            account: account.into(),
            drawn_bytes,
            site,
            in_step: None,
            bias: None,
            _lease: lease,
        }
    }
}

impl Account {
    pub fn sample(&self) -> Arc<AllocationSample> {
        self.sample.borrow().clone()
    }

    pub fn bytes(&self) -> u64 {
        self.reported.get().unwrap_or(0)
    }

    pub fn is_closed(&self) -> bool {
        self.lease.strong_count() == 0
    }

    /// One that others have stood in for never is.
    pub fn is_reported(&self) -> bool {
        self.reported.get().is_some()
    }

    /// The sample itself the first time, and later a remainder.
    fn report(&self, now: Timestamp) -> Option<Arc<AllocationSample>> {
        self.is_listed.set(false);
        let (total, mut sample) = (self.bytes.get().round() as u64, self.sample.borrow_mut());
        let before = self.reported.replace(Some(total));
        let weight_bytes = total.saturating_sub(before.unwrap_or(0));
        // All its bytes hang on one draw, so they count as one. Its own size is certain in both draws.
        let unsure = total as f64 + before.unwrap_or(0) as f64 - 2.0 * sample.size_bytes as f64;
        let variance = Some((weight_bytes as f64 * unsure + self.doubt.take()).max(0.0) as f32);
        if before.is_none() && !sample.is_remainder {
            let first = Arc::make_mut(&mut sample);
            (first.weight_bytes, first.variance) = (weight_bytes, variance);
            return Some(sample.clone());
        }
        (weight_bytes > 0).then(|| {
            let sample = AllocationSample::clone(&sample);
            let (time, is_remainder, address) = (now, true, None);
            AllocationSample { time, weight_bytes, variance, is_remainder, address, ..sample }
                .into()
        })
    }
}

impl Payments {
    /// Each of these bytes adds `doubt` to the variance.
    pub fn credit(&mut self, witness: &Witness, bytes: f64, doubt: f64) {
        let common = witness.bias.as_ref().map_or(0.0, |Bias { part, bytes: before }| {
            part.powi(2) * (2.0 * before.replace(before.get() + bytes) + bytes)
        });
        let (account, doubt) = (&witness.account, doubt + common);
        account.bytes.update(|sum| sum + bytes);
        account.doubt.update(|sum| sum + bytes * doubt);
        if !account.is_listed.replace(true) {
            self.0.push(account.clone());
        }
    }

    /// Witnesses of one shape share its bytes by their own weights.
    pub fn share_out(&mut self, group: &[Witness], bytes: f64, doubt: impl Fn(&Witness) -> f64) {
        for (witness, share) in shares(group) {
            self.credit(witness, bytes * share, doubt(witness));
        }
    }

    pub fn report(self, now: Timestamp) -> Vec<Arc<AllocationSample>> {
        self.0.iter().filter_map(|account| account.report(now)).collect()
    }
}

pub fn shares(group: &[Witness]) -> impl Iterator<Item = (&Witness, f64)> {
    let sum: f64 = group.iter().map(|witness| witness.drawn_bytes).sum();
    group.iter().map(move |witness| (witness, witness.drawn_bytes / sum))
}
