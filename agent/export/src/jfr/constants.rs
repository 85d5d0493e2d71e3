//! A chunk's stacks, methods, classes and threads, each stored once.

use super::{types::Type, values::Values};
use model::{Frame, Mark, Method, Stack};
use std::collections::{BTreeMap, HashMap};
use xxhash_rust::xxh3::xxh3_64;

/// The key of no constant.
pub const NULL: u64 = 0;
const NATIVE_MODIFIER: i32 = 0x100;
/// For a line or bytecode index.
const NO_PLACE: i32 = -1;

#[derive(Default)]
pub struct Constants {
    keys: HashMap<(Type, u64), u64>,
    /// How many constants each has, and their encoding.
    pools: BTreeMap<Type, (usize, Vec<u8>)>,
    /// The JDK's reader takes a key that the chunk before had for the same constant.
    last_key: u64,
}

impl Constants {
    pub fn bytes(&self) -> usize {
        self.pools.values().map(|pool| pool.1.len()).sum()
    }

    /// Leaves none behind.
    pub fn take(&mut self) -> Values {
        self.keys = HashMap::new();
        let (values, pools) =
            (Values::default().count(self.pools.len()), std::mem::take(&mut self.pools));
        pools
            .into_iter()
            .fold(values, |all, (of, (count, pool))| all.long(of as i64).count(count).and(&pool))
    }

    pub fn stack(&mut self, stack: &Stack) -> u64 {
        self.key(Type::StackTrace, stack.id, None, |this| {
            let (is_truncated, frames) = match &stack.frames[..] {
                [inner @ .., last] if Mark::Truncated.is(last) && !inner.is_empty() => {
                    (true, inner)
                }
                all => (false, all),
            };
            let values = Values::default().flag(is_truncated).count(frames.len());
            frames.iter().fold(values, |values, frame| this.frame(frame, values))
        })
    }

    /// Only names are observed. Tools tell threads by their ids, so each name gets one that no real
    /// thread can have.
    pub fn thread(&mut self, name: &str) -> u64 {
        let id = lasting_key(name);
        self.key(Type::Thread, id, Some(id), |_| {
            Values::default().text(name).amount(id).text(name).amount(id).amount(NULL)
        })
    }

    pub fn running_state(&mut self) -> u64 {
        self.word(Type::ThreadState, 1, "STATE_RUNNABLE")
    }

    /// `name` is as in source code. A mark such as `[unknown]` is no class.
    pub fn class(&mut self, name: &str) -> u64 {
        if name.starts_with('[') {
            return NULL;
        }
        let id = lasting_key(name);
        self.key(Type::Class, id, Some(id), |this| {
            let package = name.rsplit_once('.').map_or(NULL, |(package, _)| {
                this.key(Type::Package, xxh3_64(package.as_bytes()), None, |this| {
                    Values::default().amount(this.symbol(&package.replace('.', "/")))
                })
            });
            let name = this.symbol(&internal_name(name));
            Values::default().amount(NULL).amount(name).amount(package).int(0)
        })
    }

    fn frame(
        &mut self,
        Frame { method, line, bytecode_index, .. }: &Frame,
        values: Values,
    ) -> Values {
        // The keys are HotSpot's, on which some readers rely. Whether code was compiled is not kept.
        let sort = match method.is_native {
            true => self.word(Type::FrameSort, 3, "Native"),
            false => self.word(Type::FrameSort, 1, "Java"),
        };
        let [line, index] = [line, bytecode_index].map(|it| it.map_or(NO_PLACE, i32::from));
        values.amount(self.method(method)).int(line).int(index).amount(sort)
    }

    fn method(&mut self, method: &Method) -> u64 {
        self.key(Type::Method, method.id, None, |this| {
            // The JDK's tools fail on a method with no class, or with a descriptor that they cannot read.
            let class = this.class(method.class.trim_start_matches('['));
            let descriptor =
                Some(&*method.descriptor).filter(|it| is_descriptor(it)).unwrap_or("()V");
            let [name, descriptor] = [&method.name, descriptor].map(|it| this.symbol(it));
            let modifiers = if method.is_native { NATIVE_MODIFIER } else { 0 };
            Values::default()
                .amount(class)
                .amount(name)
                .amount(descriptor)
                .int(modifiers)
                .flag(false)
        })
    }

    fn symbol(&mut self, text: &str) -> u64 {
        self.key(Type::Symbol, xxh3_64(text.as_bytes()), None, |_| Values::default().text(text))
    }

    fn word(&mut self, of: Type, key: u64, text: &str) -> u64 {
        self.key(of, key, Some(key), |_| Values::default().text(text))
    }

    fn key(
        &mut self,
        of: Type,
        id: u64,
        own: Option<u64>,
        encode: impl FnOnce(&mut Self) -> Values,
    ) -> u64 {
        if let Some(&key) = self.keys.get(&(of, id)) {
            return key;
        }
        let values = encode(self);
        self.last_key += 1;
        let key = own.unwrap_or(self.last_key);
        self.keys.insert((of, id), key);
        let (count, pool) = self.pools.entry(of).or_default();
        *count += 1;
        pool.extend(Values::default().amount(key).and(&values.0).0);
        key
    }
}

/// The same in every chunk, as `jfr view` groups classes and threads by it.
fn lasting_key(name: &str) -> u64 {
    xxh3_64(name.as_bytes()) >> 16 | 1 << 48
}

/// `java.lang.String[]` is `[Ljava/lang/String;`.
fn internal_name(name: &str) -> String {
    let element = name.trim_end_matches("[]");
    let (dimensions, class) =
        ("[".repeat((name.len() - element.len()) / 2), element.replace('.', "/"));
    let primitive =
        "ZBCSIJFD".split_inclusive(|_| true).find(|it| model::text::type_name(it) == element);
    match primitive {
        _ if dimensions.is_empty() => class,
        Some(letter) => dimensions + letter,
        None => format!("{dimensions}L{class};"),
    }
}

/// A name that was too long has been cut short.
fn is_descriptor(text: &str) -> bool {
    let Some((mut rest, result)) = text.strip_prefix('(').and_then(|it| it.split_once(')')) else {
        return false;
    };
    fn past_type(text: &str) -> Option<&str> {
        let element = text.trim_start_matches('[');
        match element.strip_prefix('L') {
            Some(class) => Some(class.split_once(';')?.1),
            None => element.strip_prefix(|it| "ZBCSIJFDV".contains(it)),
        }
    }
    while let Some(next) = past_type(rest) {
        rest = next;
    }
    rest.is_empty() && past_type(result) == Some("")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrays_get_their_descriptors_back() {
        let names = ["a.B", "byte[]", "long[][]", "a.B[]"].map(internal_name);
        assert_eq!(names, ["a/B", "[B", "[[J", "[La/B;"]);
    }

    #[test]
    fn a_descriptor_is_whole_or_none() {
        assert!(["()V", "([[ILa/B;J)[La/C;"].into_iter().all(is_descriptor));
        assert!(!["", "()", "(La/B)V", "([)V", "(I)La", "(Q)V"].into_iter().any(is_descriptor));
    }
}
