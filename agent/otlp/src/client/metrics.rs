//! Turns what a Prometheus registry has gathered into a request, so the two never differ.

use super::{
    names::{self, Instrument},
    nanoseconds, resource,
};
use jiff::Timestamp;
use opentelemetry_proto::tonic::{
    collector::metrics::v1::ExportMetricsServiceRequest,
    common::v1::KeyValue,
    metrics::v1::{
        AggregationTemporality, Gauge, Histogram, HistogramDataPoint, Metric, NumberDataPoint,
        ResourceMetrics, ScopeMetrics, Sum, metric::Data, number_data_point::Value,
    },
    resource::v1::Resource,
};
use prometheus::proto::{self, MetricFamily, MetricType};
use std::{collections::HashMap, mem};
use xxhash_rust::xxh3::Xxh3Default;

/// One registry can have the series of both.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Jvm,
    Agent,
}

pub struct Converter {
    subject: Subject,
    started: u64,
    attached: u64,
    /// The time of the last request, and of this one.
    previous: Option<u64>,
    now: u64,
    /// Only for deltas: what each series had at the last request, by a hash of its name and labels.
    totals: Option<HashMap<u128, Vec<f64>>>,
}

impl Converter {
    pub fn new(subject: Subject, started: Timestamp, attached: Timestamp, is_delta: bool) -> Self {
        let [started, attached] = [started, attached].map(nanoseconds);
        let totals = is_delta.then(HashMap::new);
        Self { subject, started, attached, previous: None, now: attached, totals }
    }

    /// `None` if there is no series.
    pub fn request(
        &mut self,
        families: &[MetricFamily],
        resource: Resource,
        now: Timestamp,
    ) -> Option<ExportMetricsServiceRequest> {
        self.now = nanoseconds(now);
        let metrics = Vec::from_iter(families.iter().filter_map(|family| self.metric(family)));
        self.previous = Some(self.now);
        metrics.first()?;
        let scope = ScopeMetrics { scope: Some(resource::scope()), metrics, ..Default::default() };
        let (resource, scope_metrics) = (Some(resource), vec![scope]);
        let all = ResourceMetrics { resource, scope_metrics, ..Default::default() };
        Some(ExportMetricsServiceRequest { resource_metrics: vec![all] })
    }

    fn metric(&mut self, family: &MetricFamily) -> Option<Metric> {
        let all = family.get_metric();
        let has_pid = all.first()?.get_label().iter().any(|it| it.name() == "pid");
        // A JVM that cannot be observed has no resource of its own.
        let is_of_jvm = has_pid && family.name() != "agent_jvm_failed";
        if is_of_jvm != (self.subject == Subject::Jvm) {
            return None;
        }
        let instrument = Instrument::of(family.name())?;
        let first = if instrument.counts_from_the_start() { self.started } else { self.attached };
        let (start, aggregation_temporality) = match self.totals {
            Some(_) => (self.previous.unwrap_or(first), AggregationTemporality::Delta as i32),
            None => (first, AggregationTemporality::Cumulative as i32),
        };
        let data = match family.get_field_type() {
            MetricType::COUNTER => {
                let points = all.iter().map(|it| {
                    let value = self.news(family, it, vec![it.get_counter().get_value()])[0];
                    self.number(&instrument, it, start, value)
                });
                let data_points = points.collect();
                Data::Sum(Sum { data_points, aggregation_temporality, is_monotonic: true })
            }
            MetricType::GAUGE => {
                let point = |it| self.number(&instrument, it, first, it.get_gauge().get_value());
                let data_points = all.iter().map(point).collect();
                let aggregation_temporality = AggregationTemporality::Cumulative as i32;
                match instrument.is_conventional {
                    true => {
                        Data::Sum(Sum { data_points, aggregation_temporality, is_monotonic: false })
                    }
                    false => Data::Gauge(Gauge { data_points }),
                }
            }
            MetricType::HISTOGRAM => {
                let data_points = all.iter().map(|it| self.histogram(family, it, start)).collect();
                Data::Histogram(Histogram { data_points, aggregation_temporality })
            }
            MetricType::SUMMARY | MetricType::UNTYPED => return None,
        };
        let (name, unit) = (instrument.name, instrument.unit.into());
        let description = family.help().into();
        Some(Metric { name, description, unit, data: Some(data), ..Metric::default() })
    }

    fn number(
        &self,
        instrument: &Instrument,
        series: &proto::Metric,
        start: u64,
        value: f64,
    ) -> NumberDataPoint {
        let value =
            if instrument.is_whole() { Value::AsInt(value as i64) } else { Value::AsDouble(value) };
        NumberDataPoint {
            attributes: self.attributes(series),
            start_time_unix_nano: start.min(self.now),
            time_unix_nano: self.now,
            value: Some(value),
            ..Default::default()
        }
    }

    fn histogram(
        &mut self,
        family: &MetricFamily,
        series: &proto::Metric,
        start: u64,
    ) -> HistogramDataPoint {
        let histogram = series.get_histogram();
        let buckets = histogram.get_bucket();
        // Prometheus's buckets each hold those below, and the last one is left out.
        let up_to = buckets.iter().map(|it| it.cumulative_count());
        let mut below = 0;
        let counts = (up_to.chain([histogram.get_sample_count()]))
            .map(|count| count.saturating_sub(mem::replace(&mut below, count)) as f64);
        let mut news =
            self.news(family, series, counts.chain([histogram.get_sample_sum()]).collect());
        let sum = news.pop();
        let bucket_counts = Vec::from_iter(news.into_iter().map(|count| count as u64));
        HistogramDataPoint {
            attributes: self.attributes(series),
            start_time_unix_nano: start.min(self.now),
            time_unix_nano: self.now,
            count: bucket_counts.iter().sum(),
            sum,
            bucket_counts,
            explicit_bounds: buckets.iter().map(|it| it.upper_bound()).collect(),
            ..Default::default()
        }
    }

    /// The totals themselves, or for deltas their growth. No counter's series is ever taken away.
    fn news(&mut self, family: &MetricFamily, series: &proto::Metric, now: Vec<f64>) -> Vec<f64> {
        let Some(totals) = &mut self.totals else { return now };
        let mut key = Xxh3Default::new();
        for part in series.get_label().iter().map(|it| it.value()).chain([family.name()]) {
            key.update(part.as_bytes());
            key.update(&[0]);
        }
        match totals.insert(key.digest128(), now.clone()) {
            Some(before) => now.iter().zip(before).map(|(now, before)| now - before).collect(),
            None => now,
        }
    }

    /// In Prometheus an empty label is none. A JVM's pid is in its resource.
    fn attributes(&self, series: &proto::Metric) -> Vec<KeyValue> {
        let labels = series.get_label().iter().filter(|it| !it.value().is_empty());
        let labels = labels.filter(|it| it.name() != "pid" || self.subject == Subject::Agent);
        let attribute = |it: &proto::LabelPair| {
            resource::attribute(&names::attribute(it.name()), resource::text(it.value()))
        };
        labels.map(attribute).collect()
    }
}
