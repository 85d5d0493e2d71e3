#![no_main]

use export::transcript::{Format, Transcript};
use model::{Event, Handler};
use store::{Observatory, recording::play_records};

struct Outputs(Observatory, [Transcript; 2]);

impl Handler for Outputs {
    fn handle(&mut self, event: &Event) {
        self.0.handle(event);
        self.1.iter_mut().for_each(|transcript| transcript.add(event, &mut Vec::new()));
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let transcripts = [Format::GcLog, Format::Jfr].map(Transcript::new);
    let mut outputs = Outputs(Observatory::default(), transcripts);
    let _ = play_records(bytes, &mut outputs);
    outputs.1.iter_mut().for_each(|transcript| transcript.finish(&mut Vec::new()));
    outputs.0.histories().for_each(|history| drop(history.summary()));
});
