//! Spells the options and the objects in Python.

use super::options::{ClientOption, Value};
use super::schema::{Field, Object, Type};
use super::{NOTICE, lines, union};

/// These are dataclasses. The other objects, whose keys come and go, stay dictionaries.
const RECORDS: [&str; 7] = [
    "Result",
    "Usage",
    "CopiedOut",
    "Denial",
    "Finding",
    "Unchecked",
    "Verdict",
];

const PRELUDE: &str = "\
# fmt: off
# ruff: noqa: PYI030

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from os import PathLike
from typing import Any, Literal, TypedDict

from ._record import Record

PathValue = str | bytes | PathLike[str] | PathLike[bytes]
";

const OK: &str = r#"
    @property
    def ok(self) -> bool:
        """Whether the job exited by itself with status 0."""
        return self.outcome == "exited" and self.exit_status == 0
"#;

pub fn module(options: &[ClientOption], objects: &[Object]) -> String {
    let name = |option: &ClientOption| format!("{:?}", snake_case(&option.name));
    let names = |wanted: fn(&&ClientOption) -> bool| {
        lines(options.iter().filter(wanted), |o| {
            format!("    {},", name(o))
        })
    };
    let kinds = lines(options, |o| format!("    {}: {:?},", name(o), o.kind()));
    let negations = options
        .iter()
        .filter_map(|o| Some((o, o.negation.as_ref()?)));
    let negations = lines(negations, |(option, negation)| {
        format!("    {}: {:?},", name(option), snake_case(negation))
    });
    let declared = |for_check| {
        let chosen = options.iter().filter(|o| o.applies_to_check == for_check);
        lines(chosen, |option| {
            let declaration = format!("{}: {}", snake_case(&option.name), option_type(option));
            attribute(&declaration, &option.help)
        })
    };
    let classes: Vec<_> = objects.iter().map(class).collect();
    [
        format!("\"\"\"{NOTICE}\"\"\"\n\n{PRELUDE}"),
        format!("FLAGS = {{\n{kinds}}}\n"),
        format!("NEGATIONS = {{\n{negations}}}\n"),
        format!("CHECK_OPTIONS = {{\n{}}}\n", names(|o| o.applies_to_check)),
        format!(
            "PATH_OPTIONS = {{\n{}}}\n\n",
            names(|o| o.takes(Value::Path))
        ),
        format!(
            "class CheckOptions(TypedDict, total=False):\n{}\n",
            declared(true)
        ),
        format!(
            "class Options(CheckOptions, total=False):\n{}\n",
            declared(false)
        ),
        classes.join("\n\n"),
    ]
    .join("\n")
}

fn snake_case(flag: &str) -> String {
    flag.replace('-', "_")
}

fn option_type(option: &ClientOption) -> String {
    let words = option.values.iter().filter_map(|value| match value {
        Value::Word(word) => Some(format!("{word:?}")),
        _ => None,
    });
    let literal = format!("Literal[{}]", words.collect::<Vec<_>>().join(", "));
    let one = union(option.values.iter().map(|value| match value {
        Value::Duration => "float | str | timedelta".into(),
        Value::Path => "PathValue".into(),
        Value::Text | Value::Assignment => "str".into(),
        Value::Integer => "int".into(),
        Value::Word(_) => literal.clone(),
    }));
    if one.is_empty() {
        return "bool | None".into();
    }
    let further = [
        (option.takes_several(), format!("Iterable[{one}]")),
        (
            option.takes(Value::Assignment),
            "Mapping[str, PathValue | int]".into(),
        ),
        (option.negation.is_some(), "Literal[False]".into()),
        (true, "None".into()),
    ];
    let further = further.into_iter().filter(|(applies, _)| *applies);
    union([one].into_iter().chain(further.map(|(_, spelt)| spelt)))
}

fn class(object: &Object) -> String {
    let name = &*object.name;
    let is_record = RECORDS.contains(&name);
    let head = if is_record {
        format!("@dataclass(frozen=True, kw_only=True)\nclass {name}(Record):")
    } else {
        let is_total = object.fields.iter().all(|field| field.is_required);
        let total = if is_total { "" } else { ", total=False" };
        format!("class {name}(TypedDict{total}):")
    };
    let docstring = match &*object.description {
        "" => String::new(),
        text => format!("    \"\"\"{text}\"\"\"\n\n"),
    };
    let fields = lines(&object.fields, |field| {
        let (name, spelt) = (&field.name, spell(&field.types));
        let declaration = match (is_record, field.is_required) {
            (false, _) => format!("{name}: {spelt}"),
            (true, false) => format!("{name}: {spelt} | None = None"),
            (true, true) => format!("{name}: {spelt} = {}", default(field)),
        };
        attribute(&declaration, &field.description)
    });
    let methods = if name == "Result" { OK } else { "" };
    format!("{head}\n{docstring}{fields}{methods}")
}

fn attribute(declaration: &str, docstring: &str) -> String {
    match docstring {
        "" => format!("    {declaration}"),
        text => format!("    {declaration}\n    \"\"\"{text}\"\"\""),
    }
}

/// `Record.from_json` finds the class of a nested record in the field's metadata.
fn default(field: &Field) -> String {
    let (factory, inner) = match &field.types[..] {
        [Type::Array(items)] => ("list", items.first()),
        [object @ Type::Object(name)] => (&**name, Some(object)),
        _ => return literal(&field.blank()),
    };
    match inner {
        Some(Type::Object(name)) if RECORDS.contains(&&**name) => {
            format!("field(default_factory={factory}, metadata={{\"record\": {name}}})")
        }
        _ if factory == "list" => "field(default_factory=list)".into(),
        _ => format!("field(default_factory={factory})"),
    }
}

fn spell(types: &[Type]) -> String {
    let literals = types.iter().filter_map(|each| match each {
        Type::Literal(value) => Some(literal(value)),
        _ => None,
    });
    let literals = literals.collect::<Vec<_>>().join(", ");
    union(types.iter().map(|each| match each {
        Type::Any => "Any".into(),
        Type::Null => "None".into(),
        Type::Boolean => "bool".into(),
        Type::Integer => "int".into(),
        Type::Number => "float".into(),
        Type::String => "str".into(),
        Type::Literal(_) => format!("Literal[{literals}]"),
        Type::Array(items) => format!("list[{}]", spell(items)),
        Type::Object(name) => name.clone(),
    }))
}

fn literal(value: &serde_json::Value) -> String {
    match value.as_bool() {
        Some(true) => "True".into(),
        Some(false) => "False".into(),
        None if value.is_null() => "None".into(),
        None => value.to_string(),
    }
}
