//! A seeded property test of the readers of classes, methods and compiled code. fuzz/ goes deeper.

use super::{naming::Naming, stopped_jvm::StoppedJvm};
use crate::support::Jdk;
use proptest::{
    collection,
    prelude::*,
    test_runner::{RngSeed, TestRunner},
};
use std::cell::{Cell, RefCell};

const CASES: u32 = 1000;

#[test]
fn a_damaged_method_is_named_harmlessly_or_is_unknown() {
    for jdk in [8, 17, 25] {
        // In batch mode no compilation is half done while the JVM waits for a command.
        let mut java = Jdk::release(jdk).start(&["-Xmx32m", "-Xbatch"]);
        java.ask("churn 5");
        let naming = RefCell::new(Naming::new(StoppedJvm::new(java.pid())));
        let (named, spoiled) = (Cell::new(0), Cell::new(0));
        let config = ProptestConfig {
            cases: CASES,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        };
        let inputs = (any::<[u8; 4]>(), collection::vec(any::<[u8; 4]>(), 1..40));
        let outcome = TestRunner::new(config).run(&inputs, |(choice, damage)| {
            let whole = naming.borrow_mut().name(choice, &[]);
            let damaged = naming.borrow_mut().name(choice, &damage);
            named.update(|count| count + u32::from(!whole.frames[0].method.is_mark()));
            spoiled.update(|count| count + u32::from(damaged != whole));
            for method in damaged.frames.iter().map(|frame| &frame.method) {
                let text = format!("{}{}{}", method.class, method.name, method.descriptor);
                prop_assert!(text.len() < 16 << 10 && !text.contains(char::is_control), "{text:?}");
            }
            Ok(())
        });
        outcome.unwrap();
        // Or the readers were not reached.
        assert!(named.get() > CASES / 2 && spoiled.get() > CASES / 10, "{named:?}, {spoiled:?}");
    }
}
