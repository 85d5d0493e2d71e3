//! The readers of classes, methods and compiled code, on a real JVM's.
#![no_main]

#[path = "../../agent/tests/untrusted/naming.rs"]
mod naming;
#[path = "../service.rs"]
mod service;
#[path = "../../agent/tests/untrusted/stopped_jvm.rs"]
mod stopped_jvm;

use naming::Naming;
use std::cell::RefCell;

thread_local! {
    static NAMING: RefCell<Naming> = Naming::new(service::start("G1")).into();
}

libfuzzer_sys::fuzz_target!(init: NAMING.with(|_| ()), |bytes: &[u8]| {
    if let [choice, damage @ ..] = bytes.as_chunks().0 {
        NAMING.with_borrow_mut(|naming| naming.name(*choice, damage));
    }
});
