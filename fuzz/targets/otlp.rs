#![no_main]

use otlp::Settings;

// The flag, and then a line for each variable: the end of its name, a space, and its value.
libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut lines = text.lines();
    let flag = lines.next().unwrap_or_default();
    let variables = Vec::from_iter(lines.filter_map(|line| line.split_once(' ')));
    let lookup =
        |name: &str| variables.iter().find(|it| name.ends_with(it.0)).map(|it| it.1.into());
    if let Ok(Some(Settings { metrics, profiles, .. })) = Settings::read(flag, &lookup) {
        for destination in metrics.iter().chain(&profiles) {
            assert!(destination.shown().starts_with("http") && !destination.shown().contains('?'));
        }
    }
});
