//! The forms that a variable's value takes. No error repeats the value.

use anyhow::{Context, Result, ensure};
use hyper::{
    HeaderMap, Uri,
    header::{HeaderName, HeaderValue},
};
use percent_encoding::percent_decode_str;
use std::{ops::RangeInclusive, time::Duration};

/// These describe the body, which is ours.
const OWN_HEADERS: [&str; 4] =
    ["content-type", "content-encoding", "content-length", "transfer-encoding"];

pub struct Variable {
    pub name: String,
    pub value: String,
}

impl Variable {
    pub(super) fn url(&self) -> Result<Uri> {
        let name = &self.name;
        let url = self.value.parse::<Uri>().ok().filter(|url| {
            matches!(url.scheme_str(), Some("http" | "https")) && url.host() > Some("")
        });
        let url = url.with_context(|| {
            format!("{name} is not a URL; give one such as http://localhost:4318")
        })?;
        let authority = url.authority().map_or("", |it| it.as_str());
        ensure!(
            !authority.contains('@'),
            "{name} has a user or password; put an Authorization header in \
             OTEL_EXPORTER_OTLP_HEADERS instead"
        );
        // One that cannot be read would count as none, and so as port 80.
        let has_port = url.host() != Some(authority);
        ensure!(!has_port || url.port().is_some(), "the port in {name} is no number up to 65535");
        Ok(url)
    }

    pub(super) fn time(&self, range: RangeInclusive<u64>) -> Result<Duration> {
        let (name, least, most) = (&self.name, range.start(), range.end());
        let time = self.value.parse().ok().filter(|it| range.contains(it));
        time.map(Duration::from_millis).with_context(|| {
            format!("give {name} as a whole number of milliseconds, from {least} to {most}")
        })
    }

    pub(super) fn pairs(&self) -> Result<Vec<(String, String)>> {
        let decoded = |text: &str| Some(percent_decode_str(text.trim()).decode_utf8().ok()?.into());
        let entries = (1..).zip(self.value.split(',')).filter(|(_, it)| !it.trim().is_empty());
        let pairs = entries.map(|(number, entry)| {
            let pair = entry.split_once('=').filter(|(key, _)| !key.trim().is_empty());
            pair.and_then(|(key, value)| decoded(key).zip(decoded(value))).with_context(|| {
                let name = &self.name;
                format!("entry {number} of {name} is not KEY=VALUE; write a comma in one as %2C")
            })
        });
        pairs.collect()
    }

    pub(super) fn headers(&self) -> Result<HeaderMap> {
        let (name, mut headers) = (&self.name, HeaderMap::new());
        for (number, (key, value)) in (1..).zip(self.pairs()?) {
            let header = HeaderName::try_from(key).ok().zip(HeaderValue::try_from(value).ok());
            let (key, mut value) = header.with_context(|| {
                format!("entry {number} of {name} has a character that no HTTP header may have")
            })?;
            ensure!(!OWN_HEADERS.contains(&key.as_str()), "{name} cannot set {key}; remove that");
            value.set_sensitive(true);
            headers.try_append(key, value).with_context(|| format!("{name} is too long"))?;
        }
        Ok(headers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_never_guessed() {
        let is_url = |text: &str| Variable { name: "A".into(), value: text.into() }.url().is_ok();
        assert!(
            ["https://a.example", "http://[::1]", "http://[::1]:4318/b"].map(is_url) == [true; 3]
        );
        assert!(
            ["http://a:99999", "http://a:b", "http://a:", "http://:4318"].map(is_url) == [false; 4]
        );
    }
}
