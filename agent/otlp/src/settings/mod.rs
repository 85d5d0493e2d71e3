//! `--otlp`, and the `OTEL_*` variables of OpenTelemetry's specification.
//!
//! Any value may hold a secret, so no error repeats one and nothing here is `Debug`.

mod variable;

pub use variable::Variable;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hyper::{HeaderMap, Uri};
use std::{collections::BTreeMap, ffi::OsString, ops::RangeInclusive, time::Duration};

/// In place of a URL: only the variables say where to send.
const FROM_ENVIRONMENT: &str = "env";
const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
/// In milliseconds. A JVM's figures are read once a second.
const INTERVALS: RangeInclusive<u64> = 1000..=86_400_000;
const TIMEOUTS: RangeInclusive<u64> = 1..=3_600_000;

pub struct Settings {
    pub metrics: Option<Destination>,
    pub profiles: Option<Destination>,
    pub interval: Duration,
    /// Counters and histograms hold only what is new since the last export.
    pub is_delta: bool,
    /// The user's own, for the resource.
    pub attributes: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Signal {
    Metrics,
    Profiles,
}

pub struct Destination {
    pub signal: Signal,
    pub url: Uri,
    pub headers: HeaderMap,
    pub timeout: Duration,
    pub is_gzipped: bool,
    /// These are paths of PEM files.
    pub certificate: Option<Variable>,
    pub client_certificate_and_key: Option<(Variable, Variable)>,
}

struct Environment<'a>(&'a dyn Fn(&str) -> Option<OsString>);

impl Signal {
    pub fn name(self) -> &'static str {
        match self {
            Self::Metrics => "metrics",
            Self::Profiles => "profiles",
        }
    }

    fn path(self) -> &'static str {
        match self {
            Self::Metrics => "v1/metrics",
            Self::Profiles => "v1development/profiles",
        }
    }
}

impl Settings {
    /// From the value of `--otlp`. `None` if `OTEL_SDK_DISABLED` says so.
    pub fn read(flag: &str, lookup: &dyn Fn(&str) -> Option<OsString>) -> Result<Option<Self>> {
        let environment = Environment(lookup);
        let get = |name| environment.get(name);
        if choice(get("OTEL_SDK_DISABLED")?, &["false", "true"])? == "true" {
            return Ok(None);
        }
        for name in ["OTEL_CONFIG_FILE", "OTEL_EXPERIMENTAL_CONFIG_FILE"] {
            let is_unset = get(name)?.is_none();
            ensure!(
                is_unset,
                "the agent cannot read {name}; unset it, and use the other variables"
            );
        }
        let base = match flag.trim() {
            FROM_ENVIRONMENT => get(ENDPOINT)?,
            url => Some(Variable { name: "--otlp".into(), value: url.into() }),
        };
        let base = base.as_ref().map(Variable::url).transpose()?;
        let mut metrics = environment.destination(Signal::Metrics, base.as_ref())?;
        let profiles = environment.destination(Signal::Profiles, base.as_ref())?;
        ensure!(
            metrics.is_some() || profiles.is_some(),
            "--otlp has nothing to send: give it a URL or set {ENDPOINT}, and do not set both \
             OTEL_METRICS_EXPORTER and OTEL_PROFILES_EXPORTER to none"
        );
        if let (Some(metrics), Some(limit)) = (&mut metrics, get("OTEL_METRIC_EXPORT_TIMEOUT")?) {
            metrics.timeout = metrics.timeout.min(limit.time(TIMEOUTS)?);
        }
        let aggregation = get("OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION")?;
        choice(aggregation, &["explicit_bucket_histogram"])?;
        let temporality = get("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE")?;
        let is_delta = choice(temporality, &["cumulative", "delta"])? == "delta";
        let interval = get("OTEL_METRIC_EXPORT_INTERVAL")?;
        let interval = interval.map_or(Ok(Duration::from_secs(60)), |it| it.time(INTERVALS))?;
        let pairs = get("OTEL_RESOURCE_ATTRIBUTES")?.map(|it| it.pairs()).transpose()?;
        let service = get("OTEL_SERVICE_NAME")?.map(|it| ("service.name".into(), it.value));
        let attributes = pairs.into_iter().flatten().chain(service).collect();
        Ok(Some(Self { metrics, profiles, interval, is_delta, attributes }))
    }
}

impl Destination {
    /// Without the query, where some receivers take a key.
    pub fn shown(&self) -> String {
        self.url.to_string().split('?').next().unwrap_or_default().into()
    }
}

impl Environment<'_> {
    /// One that is empty counts as not set.
    fn get(&self, name: &str) -> Result<Option<Variable>> {
        let Some(value) = self.0(name) else { return Ok(None) };
        let value = value.to_str().with_context(|| format!("{name} is not UTF-8; retype it"))?;
        let value = value.trim().to_owned();
        Ok((!value.is_empty()).then(|| Variable { name: name.into(), value }))
    }

    fn destination(&self, signal: Signal, base: Option<&Uri>) -> Result<Option<Destination>> {
        let word = signal.name().to_uppercase();
        let own = |end: &str| self.get(&format!("OTEL_EXPORTER_OTLP_{word}_{end}"));
        let either = |end: &str| match own(end)? {
            None => self.get(&format!("OTEL_EXPORTER_OTLP_{end}")),
            own => Ok(own),
        };
        if choice(self.get(&format!("OTEL_{word}_EXPORTER"))?, &["otlp", "none"])? == "none" {
            return Ok(None);
        }
        let url = match (own("ENDPOINT")?, base) {
            (Some(whole), _) => whole.url()?,
            (None, Some(base)) => below(base, signal.path())?,
            (None, None) => return Ok(None),
        };
        choice(either("PROTOCOL")?, &["http/protobuf"]).map_err(|why| {
            anyhow!("{why}; a Collector takes that on port 4318, and not on 4317")
        })?;
        let client = match (either("CLIENT_CERTIFICATE")?, either("CLIENT_KEY")?) {
            (Some(one), None) | (None, Some(one)) => {
                bail!("{} is set alone; a client needs a certificate and its key", one.name)
            }
            (certificate, key) => certificate.zip(key),
        };
        let timeout = either("TIMEOUT")?;
        Ok(Some(Destination {
            signal,
            url,
            headers: either("HEADERS")?.map(|it| it.headers()).transpose()?.unwrap_or_default(),
            timeout: timeout.map_or(Ok(Duration::from_secs(10)), |it| it.time(TIMEOUTS))?,
            is_gzipped: choice(either("COMPRESSION")?, &["gzip", "none"])? == "gzip",
            certificate: either("CERTIFICATE")?,
            client_certificate_and_key: client,
        }))
    }
}

/// The first is the default.
fn choice(variable: Option<Variable>, supported: &[&'static str]) -> Result<&'static str> {
    let Some(Variable { name, value }) = variable else { return Ok(supported[0]) };
    supported.iter().copied().find(|it| it.eq_ignore_ascii_case(&value)).with_context(|| {
        format!("the agent does not support this {name}; set it to {}", supported.join(" or "))
    })
}

fn below(base: &Uri, path: &str) -> Result<Uri> {
    let query = base.query().map(|it| format!("?{it}")).unwrap_or_default();
    let mut parts = base.clone().into_parts();
    let whole = format!("{}/{path}{query}", base.path().trim_end_matches('/'));
    parts.path_and_query = Some(whole.parse()?);
    Ok(Uri::from_parts(parts)?)
}
