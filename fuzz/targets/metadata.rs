//! The readers of classes, methods and compiled code, on a real JVM's.
#![no_main]

#[path = "../../agent/tests/untrusted/naming.rs"]
mod naming;
#[path = "../service.rs"]
mod service;
#[path = "../../agent/tests/untrusted/stopped_jvm.rs"]
mod stopped_jvm;

use naming::Naming;
use std::sync::{LazyLock, Mutex};

static NAMING: LazyLock<Mutex<Naming>> = LazyLock::new(|| Naming::new(service::start("G1")).into());

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&NAMING), |bytes: &[u8]| {
    if let [choice, damage @ ..] = bytes.as_chunks().0 {
        NAMING.lock().unwrap().name(*choice, damage);
    }
});
