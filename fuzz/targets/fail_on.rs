#![no_main]

use agent::command::Condition;

libfuzzer_sys::fuzz_target!(|text: &str| {
    // A verdict names the condition as it was typed.
    assert!(text.parse::<Condition>().ok().is_none_or(|it| it.to_string() == text.trim()));
});
