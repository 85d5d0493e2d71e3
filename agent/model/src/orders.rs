//! Who wants a census of which VM, and how far it has come.

use crate::census::{Progress, Trigger};
use parking_lot::Mutex;
use serde::Serialize;
use std::{collections::HashMap, sync::Arc};

#[derive(Clone, Default)]
pub struct Orders(Arc<Mutex<HashMap<u32, Order>>>);

#[derive(Clone, Default, PartialEq, Serialize)]
pub struct Order {
    /// While a census is under way.
    pub progress: Option<Progress>,
    /// Why the latest did not come to its end.
    pub error: Option<String>,
    #[serde(skip)]
    pub is_asked: bool,
    #[serde(skip)]
    pub is_cancelled: bool,
    /// What is wrong with the heap, for as long as it is.
    #[serde(skip)]
    pub need: Option<Trigger>,
}

impl Orders {
    pub fn get(&self, pid: u32) -> Order {
        self.0.lock().get(&pid).cloned().unwrap_or_default()
    }

    pub fn change<T>(&self, pid: u32, change: impl FnOnce(&mut Order) -> T) -> T {
        let mut all = self.0.lock();
        let mut order = all.remove(&pid).unwrap_or_default();
        let outcome = change(&mut order);
        all.extend((order != Order::default()).then_some((pid, order)));
        outcome
    }

    /// One that is under way will do.
    pub fn ask(&self, pid: u32) {
        self.change(pid, |it| (it.is_asked, it.error) = (it.progress.is_none(), None));
    }

    pub fn cancel(&self, pid: u32) {
        self.change(pid, |it| (it.is_asked, it.is_cancelled) = (false, it.progress.is_some()));
    }

    pub fn forget(&self, pid: u32) {
        self.0.lock().remove(&pid);
    }
}
