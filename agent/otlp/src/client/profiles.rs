//! The samples of one interval, as profiles. Each sample is in exactly one, so they add up.

use super::{dictionary::Dictionary, nanoseconds, resource};
use jiff::Timestamp;
use model::What;
use opentelemetry_proto::tonic::{
    collector::profiles::v1development::ExportProfilesServiceRequest,
    profiles::v1development::{Profile, ResourceProfiles, Sample, ScopeProfiles},
    resource::v1::Resource,
};
use prost::Message;
use std::ops::Range;
use store::{CallStacks, Measure, StackTotal};
use xxhash_rust::xxh3::xxh3_128;

#[derive(Default)]
pub struct Samples {
    allocation: CallStacks,
    cpu: CallStacks,
}

impl Samples {
    pub fn add(&mut self, what: &What) {
        match what {
            What::AllocationSamples { samples } => {
                samples.iter().for_each(|it| self.allocation.add(StackTotal::allocated(it)))
            }
            What::CpuSamples { samples } => {
                samples.iter().for_each(|it| self.cpu.add(StackTotal::running(it)))
            }
            _ => {}
        }
    }

    /// `None` if nothing was sampled.
    pub fn request(
        self,
        resource: Resource,
        time: Range<Timestamp>,
    ) -> Option<ExportProfilesServiceRequest> {
        let (mut dictionary, mut profiles) = (Dictionary::new(), Vec::new());
        let [since, until] = [time.start, time.end].map(nanoseconds);
        for (measure, stacks) in [(Measure::Allocation, self.allocation), (Measure::Cpu, self.cpu)]
        {
            let totals = stacks.totals();
            let [counted, weighed] = measure.sample_types();
            // Receivers would multiply a count of ticks by the period, and show the time twice.
            let counts = (measure != Measure::Cpu).then_some((counted, true));
            for (kind, is_count) in [(weighed, false)].into_iter().chain(counts) {
                let samples = totals.iter().filter_map(|total| {
                    let value = if is_count { total.count.round() as u64 } else { total.weight };
                    (value > 0).then(|| sample(&mut dictionary, total, value))
                });
                let samples = Vec::from_iter(samples);
                if samples.is_empty() {
                    continue;
                }
                // By this, a receiver can tell a request that was repeated.
                let identity =
                    [&resource.encode_to_vec()[..], &since.to_le_bytes(), kind.0.as_bytes()];
                profiles.push(Profile {
                    sample_type: Some(dictionary.value_type(kind)),
                    samples,
                    time_unix_nano: since,
                    duration_nano: until.saturating_sub(since),
                    period_type: Some(dictionary.value_type(measure.period_type())),
                    period: measure.period(&totals),
                    profile_id: xxh3_128(&identity.concat()).to_be_bytes().into(),
                    ..Profile::default()
                });
            }
        }
        profiles.first()?;
        let scope =
            ScopeProfiles { scope: Some(resource::scope()), profiles, ..Default::default() };
        let (resource, scope_profiles) = (Some(resource), vec![scope]);
        let all = ResourceProfiles { resource, scope_profiles, ..Default::default() };
        let dictionary = Some(dictionary.finish());
        Some(ExportProfilesServiceRequest { resource_profiles: vec![all], dictionary })
    }
}

fn sample(dictionary: &mut Dictionary, total: &StackTotal, value: u64) -> Sample {
    let class = total.class.iter().map(|class| dictionary.attribute("class", class));
    Sample {
        attribute_indices: class.collect(),
        stack_index: dictionary.stack(&total.stack),
        values: vec![value.try_into().unwrap_or(i64::MAX)],
        ..Sample::default()
    }
}
