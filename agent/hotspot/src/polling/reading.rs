//! Reads the log, the records and the counters as they were at one moment.

use super::{
    Followed, Poller,
    operations::News,
    records::Record,
    stops::{Totals, Work},
};
use crate::managers::collection_kind;
use model::{
    CollectionKind, Collector,
    text::{Name, printable},
};
use process::{Memory, PageCache};

pub struct Reading {
    pub news: News,
    /// For each manager: what `Manager::records` gives, and the last collection if it is new.
    pub records: Vec<(Record, Option<Record>, Option<Work>)>,
    pub totals: Option<Totals>,
    pub causes: [Option<Name>; 2],
    pub old_regions: Option<u64>,
}

impl Poller {
    /// `None` if the VM moved on meanwhile.
    pub(super) fn read(&mut self, memory: &impl Memory) -> Option<Reading> {
        let signs = || {
            let cache = PageCache::new(memory);
            let records = self.managers.iter().map(|it| it.manager.records(&cache));
            let totals = self.totals.and_then(|addresses| {
                let [count, sync, stopped] = addresses.map(|it| cache.word(it).ok());
                Some(Totals { count: count?, to_safepoint_ns: sync?, stopped_ns: stopped? })
            });
            Some((records.collect::<Option<Vec<_>>>()?, totals))
        };
        let (records, totals) = signs()?;
        let news = self.log.read(memory, &self.place, &mut self.names)?;
        let causes = self.causes.map_or([None, None], |addresses| {
            addresses.map(|address| {
                let text = memory.first_words::<8>(address);
                self.names.cause(&printable(bytemuck::cast_slice(&text)))
            })
        });
        let with_works = self.managers.iter().zip(&records).map(|(followed, &(last, running))| {
            let work = (last.number > followed.told).then(|| self.work(followed, last, memory));
            (last, running, work)
        });
        let old_regions = self.old_regions.and_then(|(address, _)| memory.number(address, 4).ok());
        let reading = Reading { news, records: with_works.collect(), totals, causes, old_regions };
        (signs()? == (records, totals)).then_some(reading)
    }

    fn work(&self, followed: &Followed, record: Record, memory: &impl Memory) -> Work {
        let (manager, [before, after]) =
            (followed.manager.name.clone(), record.states(memory, &self.pools));
        let kind = collection_kind(&manager, "", false);
        Work {
            manager,
            begin_ns: record.begin_ns,
            end_ns: record.end_ns,
            before,
            after,
            cause: None,
            missed: record.number - followed.told - 1,
            is_phase: kind == CollectionKind::Phase,
            old_regions: None,
            may_be_concurrent: self.collector == Collector::Cms && kind == CollectionKind::Full,
        }
    }
}
