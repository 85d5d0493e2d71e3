//! What a recording lacks, in a replay and in a report.

use super::{
    browser::{Browser, in_each_browser},
    stage::{SECOND, Stage, attached, frame, moment},
};
use model::{Gap, Loss, Pause, Vm, What};
use store::Observatory;

fn gaps_and_skipped_frames_are_shown(browser: Browser) {
    let mut stage = Stage::new(Observatory::for_replay());
    stage.send_at(0, attached(Vm::default()));
    stage.send_at(SECOND, frame(4, false));
    stage.send_at(SECOND, What::Gathering { skipped_frames: 1200, lost_probe_ns: 0 });
    let pause = Pause::new(1_000_000_000, None, "Stop".into(), Vec::new());
    stage.send_at(2 * SECOND, What::Pause(pause));
    let (since, until) = (moment(10 * SECOND), Some(moment(30 * SECOND)));
    stage.send_at(10 * SECOND, What::Gap(Gap { since, until, pauses: Some(7) }));
    stage.send_at(40 * SECOND, What::Loss(Loss { gaps: 1, pauses: 7, ..Loss::default() }));

    let (_folder, report) = stage.report();
    let page = browser.open("about:blank");
    for url in [stage.url.clone(), report] {
        page.visit(&url);
        page.shows("#notices", "(20.0 s): that part of the recording is damaged or missing");
        page.shows("#notices", "Lost7 pauses.");
        page.shows("#figures", "5.0%");
        page.shows("#frame", "1,200 frames skipped");
        page.shows("#gaps-title", "1,200 were skipped");
        assert!(page.pixels("#timeline", "warning") > 0 && page.pixels("#history", "warning") > 0);
        // The gap is the second and third quarter of the run.
        for (share, is_missing) in [(0.23, false), (0.27, true), (0.73, true), (0.77, false)] {
            assert_eq!(page.tip_at(share).contains("Missing from the recording"), is_missing);
        }
    }
}

in_each_browser!(gaps_and_skipped_frames_are_shown);
