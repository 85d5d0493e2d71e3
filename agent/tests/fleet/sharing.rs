//! The rings that all JVMs share, through the library.

use crate::support::{Java, Jdk};
use hotspot::{Plan, Reach, Sampling, Usdt};
use model::Kind;
use probe::{Attachment, Kernel, Program};

struct Reader {
    java: Java,
    kernel: Kernel,
    attachment: Attachment,
    /// The probe whose hits are whole pauses.
    end: u32,
}

impl Reader {
    fn new(loaded: &Kernel) -> Self {
        // With no compiler and no periodic safepoints, there are only those asked for.
        let flags =
            ["-Xint", "-XX:+UnlockDiagnosticVMOptions", "-XX:GuaranteedSafepointInterval=0"];
        let java = Jdk::release(17).start(&flags);
        let jvm = java.open();
        let probes = Plan::new(
            &jvm,
            |kind| kind == Kind::Pause,
            Reach::Probes(Usdt::WherePresent),
            Sampling::default(),
            |_| Ok(()),
        )
        .unwrap()
        .probes;
        let end = probes.iter().position(|it| it.program == Program::RecordEndOfPause).unwrap();
        let mut kernel = loaded.share().unwrap();
        let attachment = kernel.attach(java.pid(), &jvm.image, &probes, &[], None).unwrap();
        Self { java, kernel, attachment, end: end as u32 }
    }

    /// The pauses since the last call, and the loss that the last hit tells of.
    fn drain(&mut self) -> (u64, u64) {
        let (mut pauses, mut gap) = (0, 0);
        self.kernel.drain(|hit| {
            pauses += u64::from(hit.header.cookie.probe == self.end);
            gap = hit.header.lost_records;
        });
        (pauses, gap)
    }
}

#[test]
fn a_reader_that_is_stuck_loses_a_counted_number_and_the_others_none() {
    let loaded = Kernel::load().unwrap();
    let (mut stuck, mut quick) = (Reader::new(&loaded), Reader::new(&loaded));
    for _ in 0..10 {
        stuck.java.ask("safepoints 1500");
        quick.java.ask("safepoints 7");
        assert_eq!(quick.drain(), (7, 0));
    }
    let (seen, gap) = stuck.drain();
    let counters = stuck.kernel.counters(&stuck.attachment).unwrap();
    assert!(gap == 0 && counters.lost_pauses > 0, "{counters:?}");
    assert_eq!(seen + counters.lost_pauses, 15_000);
    stuck.java.ask("safepoints 1");
    assert_eq!(stuck.drain(), (1, counters.lost_records));
}
