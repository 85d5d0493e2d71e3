//! `--include` and `--exclude`: which JVMs are observed.

use super::place::Place;
use globset::{GlobBuilder, GlobMatcher};
use std::{fmt, str::FromStr};

const FORMS: &str = "give name=, cgroup=, container=, pod= or namespace= and a pattern, such as \
                     namespace=shop-*; or annotation=KEY, or annotation=KEY=PATTERN";
const MAX_RULE_BYTES: usize = 1024;

#[derive(Clone, Debug)]
pub struct Rule {
    subject: Subject,
    pattern: GlobMatcher,
    text: String,
}

#[derive(Clone, Debug, PartialEq)]
enum Subject {
    Name,
    Cgroup,
    Container,
    Pod,
    Namespace,
    Annotation(String),
}

#[derive(Default)]
pub struct Rules {
    pub include: Vec<Rule>,
    pub exclude: Vec<Rule>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Observed,
    Excluded(String),
    /// It depends on the name, or on the pod, which is not known yet.
    Open,
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_RULE_BYTES {
            return Err(format!("a rule can have {MAX_RULE_BYTES} bytes; split it, or use *"));
        }
        let (subject, rest) = text.split_once('=').ok_or(FORMS)?;
        let (subject, pattern) = match &*subject.trim().to_lowercase() {
            _ if rest.trim().is_empty() => return Err(FORMS.into()),
            "name" => (Subject::Name, rest),
            "cgroup" => (Subject::Cgroup, rest),
            "container" => (Subject::Container, rest),
            "pod" => (Subject::Pod, rest),
            "namespace" => (Subject::Namespace, rest),
            "annotation" => match rest.split_once('=').unwrap_or((rest, "*")) {
                (key, _) if key.trim().is_empty() => return Err(FORMS.into()),
                (key, pattern) => (Subject::Annotation(key.trim().into()), pattern),
            },
            _ => return Err(FORMS.into()),
        };
        let glob = GlobBuilder::new(pattern.trim()).case_insensitive(true).build();
        let pattern = glob.map_err(|why| format!("{}; {FORMS}", why.kind()))?.compile_matcher();
        Ok(Self { subject, pattern, text: text.trim().into() })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text)
    }
}

impl Rule {
    pub fn needs_pods(&self) -> bool {
        matches!(self.subject, Subject::Pod | Subject::Namespace | Subject::Annotation(_))
    }

    /// `None` if that cannot be told yet.
    fn matches(&self, name: Option<&str>, place: &Place) -> Option<bool> {
        let fits = |text: &str| self.pattern.is_match(text);
        Some(match (&self.subject, &place.pod) {
            (Subject::Name, _) => fits(name?),
            (Subject::Cgroup, _) => place.cgroups.paths.iter().any(|path| fits(path)),
            (Subject::Container, pod) => {
                let named = pod.as_ref().and_then(|pod| pod.container.as_deref());
                let names = [named, place.short_id(), place.cgroups.container_id.as_deref()];
                let has_match = names.into_iter().flatten().any(fits);
                return (has_match || named.is_some() || !place.expects_pod).then_some(has_match);
            }
            (_, None) => return (!place.expects_pod).then_some(false),
            (Subject::Pod, Some(pod)) => fits(&pod.name),
            (Subject::Namespace, Some(pod)) => fits(&pod.namespace),
            (Subject::Annotation(key), Some(pod)) => {
                pod.annotations.get(key).is_some_and(|value| fits(value))
            }
        })
    }
}

impl Rules {
    /// A JVM that may have opted out is never observed on a guess.
    pub(super) fn judge(&self, name: Option<&str>, place: &Place) -> Verdict {
        let first = |rules: &[Rule], outcome| {
            rules.iter().position(|rule| rule.matches(name, place) == outcome)
        };
        if let Some(index) = first(&self.exclude, Some(true)) {
            return Verdict::Excluded(format!("it matches --exclude {}", self.exclude[index]));
        }
        let is_included = self.include.is_empty() || first(&self.include, Some(true)).is_some();
        if !is_included && first(&self.include, None).is_none() {
            Verdict::Excluded("it matches no --include".into())
        } else if is_included && first(&self.exclude, None).is_none() {
            Verdict::Observed
        } else {
            Verdict::Open
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use kubernetes::Pod;
    use process::Cgroups;

    fn in_pod() -> Place {
        let paths = vec!["/kubepods/pod1/0123456789abcdef".into()];
        let container_id = Some("0123456789abcdef".into());
        let pod = Pod {
            name: "cart-7".into(),
            namespace: "shop".into(),
            container: Some("app".into()),
            annotations: [("gc/observe".into(), "False".into())].into(),
        };
        let cgroups = Cgroups { paths, container_id, ..Cgroups::default() };
        Place { cgroups, pod: Some(pod), expects_pod: true }
    }

    /// `+rule` includes and `-rule` excludes. `None` if it is open.
    fn observes(rules: &str, name: Option<&str>, place: &Place) -> Option<bool> {
        let marked = |mark| {
            rules
                .split(',')
                .filter_map(|it| Some(it.strip_prefix(mark)?.parse().unwrap()))
                .collect()
        };
        match (Rules { include: marked('+'), exclude: marked('-') }).judge(name, place) {
            Verdict::Open => None,
            verdict => Some(verdict == Verdict::Observed),
        }
    }

    #[test]
    fn each_subject_is_matched_whole_in_any_letter_case() {
        let check = |rule| observes(&format!("+{rule}"), Some("shop.Cart$1"), &in_pod());
        for rule in [
            "name=*.Cart$?",
            " Name = SHOP.* \r",
            "cgroup=/kubepods/*",
            "container=app",
            "container=0123456789ab",
            "pod=cart-[0-9]",
            "namespace=shop",
            "annotation=gc/observe",
            "annotation=gc/observe=false",
        ] {
            assert_eq!(check(rule), Some(true), "{rule}");
        }
        for rule in [
            "name=Cart",
            "cgroup=/system.slice/*",
            "container=ap",
            "pod=shop",
            "namespace=cart-7",
            "annotation=gc",
            "annotation=gc/observe=true",
        ] {
            assert_eq!(check(rule), Some(false), "{rule}");
        }
    }

    #[test]
    fn exclusion_wins_and_what_is_unknown_is_waited_for() {
        let (unknown, host) = (Place { pod: None, ..in_pod() }, Place::default());
        for (rules, name, place, expected) in [
            ("", None, &unknown, Some(true)),
            ("+name=A,+name=B", Some("B"), &host, Some(true)),
            ("+name=A,-name=*", Some("A"), &host, Some(false)),
            ("-name=A", None, &host, None),
            ("-name=A,-namespace=shop", None, &in_pod(), Some(false)),
            ("-annotation=gc/observe", Some("A"), &unknown, None),
            ("-container=app", Some("A"), &unknown, None),
            ("+namespace=shop", Some("A"), &unknown, None),
            ("+namespace=shop,+name=A", Some("A"), &unknown, Some(true)),
            ("+name=B,-pod=*", Some("A"), &unknown, Some(false)),
            ("-namespace=*,-container=*", Some("A"), &host, Some(true)),
            ("+namespace=*", Some("A"), &host, Some(false)),
        ] {
            assert_eq!(observes(rules, name, place), expected, "{rules}");
        }
    }

    #[test]
    fn a_bad_rule_is_told_the_forms() {
        for text in ["", "shop", "label=a", "name=", "annotation==x", "name=[a", "name={a"] {
            assert!(text.parse::<Rule>().unwrap_err().contains("namespace=shop-*"), "{text}");
        }
        assert!(format!("name={}", "*a".repeat(600)).parse::<Rule>().is_err());
    }
}
