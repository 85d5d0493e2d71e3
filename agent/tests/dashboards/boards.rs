//! The dashboards' queries, with their variables filled in as Grafana does.

use super::{
    ROOT,
    prometheus::{Prometheus, now},
};
use crate::support::list;
use regex::Regex;
use serde_json::Value;
use std::{collections::BTreeSet, fs, sync::LazyLock};

pub static BOARDS: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let paths = fs::read_dir(format!("{ROOT}/dashboards")).unwrap().map(|it| it.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|it| it == "json"));
    let boards = paths.map(|path| serde_json::from_slice(&fs::read(path).unwrap()).unwrap());
    Some(Vec::from_iter(boards)).filter(|it| !it.is_empty()).expect("there is no dashboard")
});
static LABEL_VALUES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^label_values\((.+), (\w+)\)$").unwrap());

#[derive(Debug)]
pub struct Query {
    board: usize,
    /// Or variable.
    pub panel: String,
    pub expression: String,
    is_range: bool,
    /// Those that its legend or columns show.
    pub labels: Vec<String>,
    /// Whether its description says that `--pid` has no such figure.
    pub needs_fleet: bool,
}

#[derive(Clone, Default)]
pub struct Choice {
    pub instance: String,
    pub pid: String,
    pub namespace: String,
}

impl Choice {
    pub fn fill(&self, expression: &str) -> String {
        let values = [
            ("$instance", &*self.instance),
            ("$pid", &self.pid),
            ("$namespace", &self.namespace),
            ("$__rate_interval_ms", "16000"),
            ("$__rate_interval", "16s"),
            ("$__interval", "4s"),
            ("$__range", "3600s"),
        ];
        let filled =
            values.iter().fold(expression.to_owned(), |it, (name, value)| it.replace(name, value));
        assert!(!filled.contains('$'), "an unknown variable is in {filled}");
        filled
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn variable<'a>(board: &'a Value, name: &str) -> Option<&'a Value> {
    list(&board["templating"]["list"]).iter().find(|it| it["name"] == name)
}

/// The PromQL of a variable, and the label whose values it offers.
fn source(variable: &Value) -> (String, Option<String>) {
    let query = text(&variable["query"]);
    match LABEL_VALUES.captures(query) {
        Some(parts) => (parts[1].into(), Some(parts[2].into())),
        None => (query.strip_prefix("query_result").expect(query).into(), None),
    }
}

/// The value that a variable's pattern picks from a line of its query's result.
pub fn picked(variable: &Value, line: &str) -> String {
    let pattern = Regex::new(text(&variable["regex"]).trim_matches('/')).unwrap();
    pattern.captures(line).expect(line)["value"].into()
}

fn options(variable: &Value, choice: &Choice, prometheus: &Prometheus) -> BTreeSet<String> {
    let (query, label) = source(variable);
    let series = prometheus.at(&choice.fill(&query), now()).into_iter();
    let options = series.filter_map(|mut series| match &label {
        Some(label) => series.labels.remove(label),
        None => {
            let pairs = series.labels.iter().map(|(name, value)| format!("{name}=\"{value}\""));
            Some(picked(variable, &format!("{{{}}} 1 0", Vec::from_iter(pairs).join(","))))
        }
    });
    options.collect()
}

pub fn queries() -> Vec<Query> {
    let in_legend = Regex::new(r"\{\{(\w+)\}\}").unwrap();
    let mut queries = Vec::new();
    for (board, json) in BOARDS.iter().enumerate() {
        let mut add = |title: &Value, of: &Value, expression, is_range, labels| {
            let (panel, needs_fleet) =
                (text(title).into(), text(&of["description"]).contains("Only with --"));
            queries.push(Query { board, panel, expression, is_range, labels, needs_fleet });
        };
        for variable in list(&json["templating"]["list"]).iter().filter(|it| it["type"] == "query")
        {
            let (expression, label) = source(variable);
            add(&variable["name"], variable, expression, false, Vec::from_iter(label));
        }
        for panel in list(&json["panels"]) {
            let columns = panel.pointer("/transformations/1/options/include/names");
            let columns = columns.map_or(&[][..], list).iter().map(text);
            // The first query brings them all.
            let mut columns = columns.filter(|name| !name.starts_with("Value"));
            for target in list(&panel["targets"]) {
                let legend = in_legend.captures_iter(text(&target["legendFormat"]));
                let labels =
                    legend.map(|it| it[1].to_owned()).chain(columns.by_ref().map(String::from));
                let (expression, is_range) =
                    (text(&target["expr"]).into(), target["range"] == true);
                add(&panel["title"], panel, expression, is_range, labels.collect());
            }
        }
    }
    queries
}

/// What a user can choose on a dashboard, for one of these agents.
fn choices(board: &Value, prometheus: &Prometheus, instances: &[String]) -> Vec<Choice> {
    let offered = options(variable(board, "instance").unwrap(), &Choice::default(), prometheus);
    let mut choices = Vec::new();
    for instance in instances.iter().filter(|&it| offered.contains(it)) {
        let namespace = variable(board, "namespace").map_or("", |it| text(&it["allValue"])).into();
        let choice = Choice { instance: instance.clone(), namespace, pid: String::new() };
        let pids = variable(board, "pid").map(|it| options(it, &choice, prometheus));
        let pids = pids.unwrap_or([String::new()].into());
        choices.extend(pids.into_iter().map(|pid| Choice { pid, ..choice.clone() }));
    }
    choices
}

/// Whether some choice of variables gives data that has these labels.
pub fn answers(
    query: &Query,
    prometheus: &Prometheus,
    instances: &[String],
    labels: &[String],
) -> bool {
    choices(&BOARDS[query.board], prometheus, instances).iter().any(|choice| {
        let expression = choice.fill(&query.expression);
        let series = match query.is_range {
            true => prometheus.over_last_minute(&expression),
            false => prometheus.at(&expression, now()),
        };
        series.iter().any(|it| labels.iter().all(|label| it.labels.contains_key(label)))
    })
}
