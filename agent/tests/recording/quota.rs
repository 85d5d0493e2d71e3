//! One limit for the recordings of many JVMs.

use super::{ROOMY, events, play};
use model::What;
use std::fs;
use store::recording::{Limits, Quota, Writer};
use tempfile::TempDir;

const TOTAL: u64 = 200 << 10;

#[test]
fn jvms_that_come_and_go_stay_under_the_total_and_the_latest_keep_their_ends() {
    let (folder, run) = (TempDir::new().unwrap(), events::run(60));
    let path = |name: &str| folder.path().join(name);
    fs::write(path("earlier.gcr"), "").unwrap();
    let quota = Quota::new(TOTAL);
    let mut most = 0;
    for wave in 0..4 {
        let mut writers = ["a", "b", "c"].map(|jvm| {
            let (file, limits) = (path(&format!("{jvm}{wave}")), Limits { files: 8, ..ROOMY });
            Writer::create_within(&file, limits, Some(quota.clone())).unwrap()
        });
        for second in run.chunks(20) {
            writers.iter_mut().for_each(|writer| writer.write(second).unwrap());
            let files = fs::read_dir(&folder).unwrap();
            most = most.max(files.map(|it| it.unwrap().metadata().unwrap().len()).sum());
        }
        writers.iter_mut().for_each(|writer| assert!(writer.finish().unwrap()));
    }
    assert!((TOTAL / 2..=TOTAL).contains(&most), "{most}");
    assert!(!path("a0").exists() && path("earlier.gcr").exists());
    for name in ["a3", "b3", "c3"] {
        let (events, _) = play(&path(name)).unwrap();
        assert!(matches!(events.last().unwrap().what, What::Detached { .. }));
    }
}
