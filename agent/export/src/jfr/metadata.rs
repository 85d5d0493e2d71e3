//! The tree of elements that describes the types to a reader.

use super::{
    types::{Field, Holds, START, Sort, TYPES, Type},
    values::Values,
};
use std::sync::LazyLock;

/// Its strings, and then the tree, which has numbers in their place.
pub static METADATA: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let classes = Element::new("metadata").holding(TYPES.iter().map(class));
    let region = Element::new("region").with("locale", "en").with("gmtOffset", 0);
    let mut strings = Vec::new();
    let tree = Element::new("root").holding([classes, region]).encode(&mut strings);
    let values = Values::default().count(strings.len());
    strings.iter().fold(values, |values, it| values.text(&**it)).and(&tree.0).0
});

struct Element {
    name: &'static str,
    attributes: Vec<[String; 2]>,
    children: Vec<Element>,
}

impl Element {
    fn new(name: &'static str) -> Self {
        Self { name, attributes: Vec::new(), children: Vec::new() }
    }

    fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.attributes.push([name.into(), value.to_string()]);
        self
    }

    fn holding(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    fn encode(&self, strings: &mut Vec<String>) -> Values {
        let mut number = |text: &str| {
            strings.iter().position(|it| it == text).unwrap_or_else(|| {
                strings.push(text.into());
                strings.len() - 1
            })
        };
        let values = Values::default().count(number(self.name)).count(self.attributes.len());
        let values = self.attributes.iter().flatten().fold(values, |all, it| all.count(number(it)));
        let values = values.count(self.children.len());
        self.children.iter().fold(values, |all, child| all.and(&child.encode(strings).0))
    }
}

fn class((id, name, sort, fields): &(Type, &str, Sort, &[Field])) -> Element {
    const ANNOTATION: &str = "java.lang.annotation.Annotation";
    let class = Element::new("class").with("id", *id as u8).with("name", name);
    let class = match sort {
        Sort::Plain => class,
        Sort::Simple => class.with("simpleType", true),
        Sort::Annotation => class.with("superType", ANNOTATION),
        Sort::Unit => class.with("superType", ANNOTATION).holding([annotation(Type::Content)]),
        Sort::Event(label, path) => {
            let category = (0..).zip(*path).fold(annotation(Type::Category), |all, (index, it)| {
                all.with(&format!("value-{index}"), it)
            });
            let label = annotation(Type::Label).with("value", label);
            class.with("superType", "jdk.jfr.Event").holding([label, category, field(&START)])
        }
    };
    class.holding(fields.iter().map(field))
}

fn field(&(name, label, holds): &Field) -> Element {
    let of = |id: Type| Element::new("field").with("name", name).with("class", id as u8);
    let measured = |by, unit: &str| of(Type::Long).holding([annotation(by).with("value", unit)]);
    let field = match holds {
        Holds::Value(id) => of(id),
        Holds::Constant(id) => of(id).with("constantPool", true),
        Holds::List(id) => of(id).with("dimension", 1),
        Holds::Bytes => measured(Type::DataAmount, "BYTES"),
        Holds::Ticks => measured(Type::Timestamp, "TICKS"),
        Holds::TickSpan => measured(Type::Timespan, "TICKS"),
        Holds::Date => measured(Type::Timestamp, "MILLISECONDS_SINCE_EPOCH"),
    };
    field.holding([annotation(Type::Label).with("value", label)])
}

fn annotation(id: Type) -> Element {
    Element::new("annotation").with("class", id as u8)
}
