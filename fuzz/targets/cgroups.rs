#![no_main]

libfuzzer_sys::fuzz_target!(|listings: (&[u8], &[u8])| {
    let found = process::Cgroups::parse_beside(listings.0, listings.1);
    assert!(found.container_id.is_none_or(|id| id.len() == 64));
    assert!(found.pod_uid.is_none_or(|uid| uid.chars().all(|c| c == '-' || c.is_ascii_hexdigit())));
});
