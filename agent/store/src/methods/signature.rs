//! Names methods with their parameters, so that overloads can be told apart.

use model::{Method, text::type_name};
use std::collections::HashMap;

/// `pkg.Class.method(int, String)` for each. Those that would look alike so, such as a bridge and
/// its target, get their types in full and their result.
pub(super) fn signatures(methods: &[&Method]) -> Vec<String> {
    let short = Vec::from_iter(methods.iter().map(|method| signature(method, false)));
    let mut uses = HashMap::<_, usize>::new();
    short.iter().for_each(|text| *uses.entry(text).or_default() += 1);
    let distinct = |(text, method): (&String, &&Method)| match uses[text] {
        1 => text.clone(),
        _ => signature(method, true),
    };
    short.iter().zip(methods).map(distinct).collect()
}

fn signature(method: &Method, is_full: bool) -> String {
    let Some((parameters, result)) = types(&method.descriptor) else {
        return format!("{method}{}", method.descriptor);
    };
    let names = parameters.iter().map(|name| match name.rsplit_once('.') {
        Some((_, simple)) if !is_full => simple,
        _ => name,
    });
    let result = if is_full { format!(": {result}") } else { String::new() };
    format!("{method}({}){result}", Vec::from_iter(names).join(", "))
}

/// Of the parameters and the result. `None` if this is no method's descriptor.
fn types(descriptor: &str) -> Option<(Vec<String>, String)> {
    let (mut rest, mut parameters) = (descriptor.strip_prefix('(')?, Vec::new());
    loop {
        if let Some(result) = rest.strip_prefix(')') {
            return Some((parameters, type_name(result)));
        }
        let element = rest.trim_start_matches('[');
        let length = if element.starts_with('L') { element.find(';')? + 1 } else { 1 };
        let (parameter, later) = rest.split_at_checked(rest.len() - element.len() + length)?;
        parameters.push(type_name(parameter));
        rest = later;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    fn shown(descriptors: &[&str]) -> Vec<String> {
        let method = |&it: &&str| Method::new("a.B".into(), "c".into(), it.into(), None, false);
        let methods = Vec::from_iter(descriptors.iter().map(method));
        signatures(&Vec::from_iter(&methods))
    }

    #[test]
    fn types_are_short_unless_two_methods_would_look_alike() {
        assert_eq!(
            shown(&["()V", "(I[[JLjava/util/Map$Entry;[LL);)V", "(Ljava/lang/Str"]),
            ["a.B.c()", "a.B.c(int, long[][], Map$Entry, L)[])", "a.B.c(Ljava/lang/Str"]
        );
        assert_eq!(
            shown(&["(Ljava/sql/Date;)V", "(Ljava/util/Date;)V", "()La/B;", "()La/Base;"]),
            [
                "a.B.c(java.sql.Date): void",
                "a.B.c(java.util.Date): void",
                "a.B.c(): a.B",
                "a.B.c(): a.Base"
            ]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_descriptor_leaves_the_method_named(
            pieces in prop::collection::vec(prop::sample::select(&["(", ")", "[", "L", ";", "I", "/", "é"][..]), 0..12)
        ) {
            let descriptor = format!("({}", pieces.concat());
            prop_assert!(shown(&[&descriptor])[0].starts_with("a.B.c("));
        }
    }
}
