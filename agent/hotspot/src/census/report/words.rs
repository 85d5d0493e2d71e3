//! Paths as people read them: `ConcurrentHashMap (1.2 M entries) → Session.cart → byte[]`.

use crate::census::{
    catalog::{Catalog, Form},
    fields::{self, ELEMENT, FINAL, Field, GAP, GUESS, NODE, ROOT, Role},
    trace::paths::{NO_CLASS, Path},
};

/// A longer step loses its end.
const MAX_STEP_BYTES: usize = 200;

pub fn qualified(field: &Field) -> String {
    format!("{}.{}", field.owner, field.name)
}

/// `None` for a field of the JDK's, which many unrelated objects have.
pub fn holder_name(field: &Field) -> Option<String> {
    let is_jdks = ["java.", "jdk.", "sun."].iter().any(|it| field.owner.starts_with(it));
    let is_telling = matches!(field.role, Role::Static | Role::ThreadLocal)
        || !is_jdks && !field.owner.is_empty();
    is_telling.then(|| introduced(field.role, qualified(field)))
}

/// `paths` lead from a root down, which is not named.
pub fn steps(catalog: &Catalog, paths: &[&Path]) -> Vec<String> {
    let mut steps = Vec::new();
    for (at, path) in paths.iter().enumerate() {
        let next = paths
            .get(at + 1)
            .map(|it| it.field)
            .filter(|it| !matches!(*it, ROOT | ELEMENT | NODE | GAP));
        let class = (path.class != NO_CLASS).then(|| simple(&catalog.class(path.class).name));
        steps.extend((path.field == GAP).then(|| "…".into()));
        let step = match (class, next.map(|it| (it, catalog.field(it)))) {
            (None, None | Some((FINAL, _))) => None,
            (Some(_), None) => Some(object(catalog, path)),
            (_, Some((GUESS, _))) => Some("a word on the stack".into()),
            (Some(class), Some((_, field)))
                if !matches!(field.role, Role::Static | Role::ThreadLocal) =>
            {
                steps.extend(
                    (path.is_linked && path.count.instances > 1 && !path.is_collection)
                        .then(|| object(catalog, path)),
                );
                Some(format!("{class}.{}", field.name))
            }
            (_, Some((_, field))) => Some(short(field)),
        };
        steps.extend(step.map(clipped));
    }
    steps
}

/// One path alone: the way into it, and its objects.
pub fn branch(catalog: &Catalog, path: &Path) -> String {
    let field = catalog.field(path.field);
    clipped(match (path.class, field.role) {
        (NO_CLASS, _) => "…".into(),
        _ if field.name.is_empty() => object(catalog, path),
        (_, Role::Static | Role::ThreadLocal | Role::Local) => {
            format!("{}: {}", short(field), object(catalog, path))
        }
        _ => format!("{}: {}", field.name, object(catalog, path)),
    })
}

fn clipped(step: String) -> String {
    if step.len() <= MAX_STEP_BYTES {
        step
    } else {
        format!("{}…", &step[..step.floor_char_boundary(MAX_STEP_BYTES)])
    }
}

fn object(catalog: &Catalog, path: &Path) -> String {
    let (class, count) = (catalog.class(path.class), path.count);
    let name = if &*class.name == fields::THREAD_LOCAL_MAP {
        "ThreadLocalMap"
    } else {
        simple(&class.name)
    };
    if path.is_linked && count.instances > 1 && !path.is_collection {
        return format!("{name} ({} linked)", number(count.instances));
    }
    let times = if count.instances > 1 {
        format!("{} × ", number(count.instances))
    } else {
        String::new()
    };
    match (
        path.is_collection || matches!(class.form, Form::References { field: ELEMENT, .. }),
        count.entries,
    ) {
        (false, _) | (_, 0) => format!("{times}{name}"),
        (true, 1) => format!("{times}{name} (1 entry)"),
        (true, entries) => format!("{times}{name} ({} entries)", number(entries)),
    }
}

fn short(field: &Field) -> String {
    let name = if field.owner.is_empty() {
        field.name.to_string()
    } else {
        format!("{}.{}", simple(&field.owner), field.name)
    };
    introduced(field.role, name)
}

fn introduced(role: Role, name: String) -> String {
    match role {
        Role::Static => format!("static {name}"),
        Role::ThreadLocal => format!("ThreadLocal {name}"),
        Role::Local => format!("local variable in {name}"),
        _ => name,
    }
}

/// Without its package.
fn simple(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or(class)
}

fn number(count: u32) -> String {
    let count = f64::from(count);
    match count {
        ..1e4 => format!("{count}"),
        ..999.5e3 => format!("{:.0} k", count / 1e3),
        _ => format!("{:.1} M", count / 1e6),
    }
}
