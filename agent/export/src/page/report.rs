//! The page as one file, which holds the answers that it would ask the API for.

use super::{HTML, POLICY, SCRIPTS, SLOT, STYLES};
use crate::{
    http::{
        census::{Choice, census},
        frames::{Selection, frames},
        reports,
    },
    profiles::{Export, Format},
};
use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json, to_string};
use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    io::Write,
};
use store::{History, Measure, Observatory};

const MAX_JVMS: usize = 16;
const MAX_FRAMES: usize = 1000;
/// These two are shared among the JVMs, and count bytes before compression.
const FRAME_BYTES: usize = 16 << 20;
const PROFILE_BYTES: usize = 4 << 20;

/// `warnings` are shown at the top.
pub fn render(observatory: &Observatory, warnings: Vec<String>) -> Result<String> {
    render_histories(&Vec::from_iter(observatory.histories()), warnings)
}

pub fn render_histories(jvms: &[History], mut warnings: Vec<String>) -> Result<String> {
    let shown = jvms.len().min(MAX_JVMS);
    if shown < jvms.len() {
        warnings.push(format!("only {shown} of {} JVMs fit; `agent replay` shows all", jvms.len()));
    }
    let (mut answers, mut summaries) = (BTreeMap::new(), Vec::new());
    for history in jvms.iter().take(shown) {
        summaries.push(history.summary());
        for (route, text) in answers_about(history, shown)? {
            answers.insert(format!("jvms/{}/{route}", history.pid()), text);
        }
    }
    let list = json!({ "jvms": summaries, "is_replay": true, "warnings": warnings });
    answers.insert("jvms".into(), list.to_string());

    let mut compressed = GzEncoder::new(Vec::new(), Compression::default());
    compressed.write_all(&serde_json::to_vec(&answers)?)?;
    // Base64 has no character with which a JVM's text could end the element.
    Ok(HTML.replace(SLOT, &tags(&BASE64.encode(compressed.finish()?))))
}

fn answers_about(history: &History, jvms: usize) -> Result<Vec<(String, String)>> {
    let mut count = MAX_FRAMES;
    let frames = loop {
        let chosen = frames(history, Selection::overview(count))?;
        let text = to_string(&chosen)?;
        if text.len() <= FRAME_BYTES / jvms || chosen.count() <= 1 {
            break text;
        }
        count = chosen.count() / 2;
    };
    let mut answers = vec![
        ("frames".into(), frames),
        ("census".into(), to_string(&census(history, Default::default(), &Choice::with_tiles())?)?),
        ("sites".into(), to_string(&reports::sites(history, Default::default())?)?),
        ("methods".into(), to_string(&reports::methods(history, Default::default())?)?),
        ("memory".into(), to_string(&reports::memory(history, Default::default())?)?),
        ("timeline".into(), to_string(&reports::timeline(history, Default::default())?)?),
    ];
    for measure in Measure::ALL {
        let Ok(export) = Export::new(&history.whole(), measure) else { continue };
        let mut folded = Vec::new();
        export.write(Format::Folded { max_bytes: Some(PROFILE_BYTES / jvms) }, &mut folded)?;
        answers.push((format!("profiles/{}.folded", measure.name()), String::from_utf8(folded)?));
    }
    Ok(answers)
}

fn tags(answers: &str) -> String {
    let nonce = format!("{:016x}", RandomState::new().hash_one(()));
    let styles = String::from_iter(STYLES.iter().map(|&(_, text)| text));
    // A module at a `data:` address has no folder, so it finds the others by name.
    let modules = Value::from_iter(SCRIPTS.iter().map(|(name, text)| {
        let text = BASE64.encode(text.replace(r#" from "./"#, r#" from "page/"#));
        (format!("page/{name}"), format!("data:text/javascript;base64,{text}"))
    }));
    format!(
        r#"<meta http-equiv="Content-Security-Policy"
  content="{POLICY}; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'">
<style nonce="{nonce}">{styles}</style>
<script type="text/plain" id="answers">{answers}</script>
<script type="importmap" nonce="{nonce}">{{"imports": {modules}}}</script>
<script type="module" nonce="{nonce}">import "page/main.js";</script>"#
    )
}
